package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A link is the value of a task, and all that is needed to submit the task again.
type link struct {
	URL       string    // as found
	Page      string    // on which it was first found; "" for a given URL
	Depth     int       // links away from a given URL
	Target    string    // URL, or where that has redirected to
	Redirects int       `json:",omitzero"`
	Failures  int       `json:",omitzero"`
	NotBefore time.Time `json:",omitzero"`
}

// A state is what one run hands to the next.
type state struct {
	Given   []string
	Sites   map[string]bool // the hosts whose pages are read
	Seen    map[string]bool // the URLs that are checked or pending
	Pending []link
	Broken  []string
}

// load returns the state that is saved in file, or a new one if there is no file.
func load(file string, given []string) (*state, error) {
	fresh := &state{Given: given, Sites: map[string]bool{}, Seen: map[string]bool{}}
	for _, text := range given {
		start, u := resolve(new(url.URL), text)
		if u == nil || u.Scheme == "" || u.Host == "" {
			return nil, fmt.Errorf("%q is not a URL such as https://example.com/", text)
		}
		if !fresh.Seen[start] {
			fresh.Sites[u.Host], fresh.Seen[start] = true, true
			fresh.Pending = append(fresh.Pending, link{URL: start, Target: start})
		}
	}

	data, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) {
		return fresh, nil
	} else if err != nil {
		return nil, err
	}
	const remedy = "remove it, or name another file with -state"
	saved := new(state)
	switch err := json.Unmarshal(data, saved); {
	case err != nil:
		return nil, fmt.Errorf("%s is not a saved state (%w): %s", file, err, remedy)
	case saved.Sites == nil || saved.Seen == nil || len(saved.Pending) == 0:
		return nil, fmt.Errorf("%s is not a saved state: %s", file, remedy)
	case !slices.Equal(saved.Given, given):
		return nil, fmt.Errorf("%s is from a check of %q: %s", file, saved.Given, remedy)
	}
	return saved, nil
}

// save replaces file in one step, so a crash leaves the old state or the new one.
func (st *state) save(file string) error {
	f, err := os.CreateTemp(filepath.Dir(file), filepath.Base(file)+".*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	if err := errors.Join(json.NewEncoder(f).Encode(st), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), file)
}
