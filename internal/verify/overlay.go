package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// An edit replaces text that occurs exactly once in a file of the module.
type edit struct{ file, old, new string }

// apply returns the edited files' contents by path. It changes nothing on disk.
func apply(root string, edits []edit) (map[string]string, error) {
	files := make(map[string]string)
	for _, e := range edits {
		path := filepath.Join(root, e.file)
		if _, read := files[path]; !read {
			source, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			files[path] = string(source)
		}
		if n := strings.Count(files[path], e.old); n != 1 {
			return nil, fmt.Errorf("%s has %q %d times, not once", e.file, e.old, n)
		}
		files[path] = strings.Replace(files[path], e.old, e.new, 1)
	}
	return files, nil
}

// goTest runs go test on the module as the edits would leave it. Code that does
// not compile is an error, not a failure.
func goTest(edits []edit, args ...string) (output string, passed bool, err error) {
	files, err := apply(".", edits)
	if err != nil {
		return "", false, err
	}
	dir, err := os.MkdirTemp("", "sluice-verify")
	if err != nil {
		return "", false, err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	replace := make(map[string]string)
	for path, source := range files {
		replace[path] = filepath.Join(dir, strconv.Itoa(len(replace)))
		if err := os.WriteFile(replace[path], []byte(source), 0o600); err != nil {
			return "", false, err
		}
	}
	overlay := filepath.Join(dir, "overlay.json")
	index, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err == nil {
		err = os.WriteFile(overlay, index, 0o600)
	}
	if err != nil {
		return "", false, err
	}

	cmd := exec.Command("go", append([]string{"test", "-overlay", overlay, "-vet=off", "-count=1", "-failfast"}, args...)...)
	cmd.Env = append(os.Environ(), "RAPID_NOFAILFILE=true")
	out, err := cmd.CombinedOutput()
	output = string(out)
	if err != nil && (!strings.Contains(output, "FAIL") || strings.Contains(output, "build failed") || strings.Contains(output, "setup failed")) {
		return "", false, fmt.Errorf("go test: %w\n%s", err, output)
	}
	return output, err == nil, nil
}
