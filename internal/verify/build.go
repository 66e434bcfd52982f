package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// faultVariable is the environment variable that names the fault to plant.
const faultVariable = "SLUICE_FAULT"

// A build is the module with all faults in it, each behind a switch. So the tests are
// compiled once, rather than once for each fault.
type build struct {
	dir      string
	overlay  string
	binaries map[suite]string
}

// newBuild keeps its files in dir.
func newBuild(dir string, faults []fault) (*build, error) {
	files, err := apply(faults)
	if err != nil {
		return nil, err
	}
	replace := make(map[string]string)
	for path, source := range files {
		replace[path] = filepath.Join(dir, strconv.Itoa(len(replace)))
		if err := os.WriteFile(replace[path], []byte(source), 0o600); err != nil {
			return nil, err
		}
	}
	index, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return nil, err
	}
	b := &build{dir, filepath.Join(dir, "overlay.json"), make(map[suite]string)}
	return b, os.WriteFile(b.overlay, index, 0o600)
}

// apply returns the edited files by path, or an error for each edit that does not fit.
func apply(faults []fault) (files map[string]string, err error) {
	files = make(map[string]string)
	for _, f := range faults {
		e := f.edit
		if _, read := files[e.file]; !read {
			source, err := os.ReadFile(e.file)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", f.name, err)
			}
			files[e.file] = string(source)
		}
		if n := strings.Count(files[e.file], e.old); n != 1 {
			err = errors.Join(err, fmt.Errorf("%s: %s has %q %d times, not once", f.name, e.file, e.old, n))
			continue
		}
		switched := strings.ReplaceAll(e.new, "PLANTED", fmt.Sprintf("(plantedFault == %q)", f.name))
		files[e.file] = strings.Replace(files[e.file], e.old, switched, 1)
		pkg := filepath.Dir(e.file)
		files[filepath.Join(pkg, "planted_fault.go")] = fmt.Sprintf(
			"package %s\nimport \"os\"\nvar plantedFault = os.Getenv(%q)\n", filepath.Base(pkg), faultVariable)
	}
	return files, err
}

// run runs one test with the named fault, or with none. A test that hangs has failed.
func (b *build) run(t test, fault string) (output string, failed bool, err error) {
	binary, compiled := b.binaries[t.suite]
	if !compiled {
		binary = filepath.Join(b.dir, strconv.Itoa(len(b.binaries))+".exe")
		cmd := exec.Command("go", "test", "-c", "-o", binary, "-overlay", b.overlay, "-vet=off", "-tags="+t.tags, t.dir)
		if out, err := cmd.CombinedOutput(); err != nil {
			return string(out), false, err
		}
		b.binaries[t.suite] = binary
	}
	cmd := exec.Command(binary, "-test.run=^"+t.name+"$", "-test.v", "-test.failfast", "-test.timeout=1m")
	cmd.Dir, cmd.Env = t.dir, append(os.Environ(), faultVariable+"="+fault)
	out, err := cmd.CombinedOutput()
	if _, failed = errors.AsType[*exec.ExitError](err); failed {
		err = nil
	}
	return string(out), failed, err
}
