// Command verify checks the tests, by compiling the module
// with edits laid over it. Run it from the module's root:
//
//	go run ./internal/verify [-run REGEXP] faults
//
// It plants faults
// one at a time, and fails if the tests miss one.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"regexp"
	"slices"
)

func main() {
	log.SetFlags(0)
	selected := regexp.MustCompile("")
	flag.TextVar(selected, "run", selected, "plant only the faults that match this `regexp`")
	flag.Parse()

	var err error
	switch flag.Arg(0) {
	case "faults":
		chosen := slices.DeleteFunc(faults, func(f fault) bool { return !selected.MatchString(f.name) })
		err = plant(chosen, nil, []string{"-p=1", "-timeout=60s", "./pool", "./property_test", "./queue/..."})
	default:
		log.Fatal("usage: go run ./internal/verify [flags] faults")
	}
	if err != nil {
		log.Fatal(err)
	}
}

// A fault is a realistic mistake.
type fault struct {
	name string
	edit edit
}

var firstFailure = regexp.MustCompile(`--- FAIL: \S+|panic: [^\[\n]{1,60}|fatal error: .*`)

// plant runs go test with no fault and then with each, and returns an error if any
// survives.
func plant(faults []fault, base []edit, args []string) error {
	// A failure proves nothing if the tests fail anyway.
	if output, passed, err := goTest(base, args...); err != nil || !passed {
		return errors.Join(errors.New("the tests do not pass without a fault:\n"+output), err)
	}
	survivors := 0
	for _, f := range faults {
		output, passed, err := goTest(append(slices.Clone(base), f.edit), args...)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", f.name, err)
		case passed:
			survivors++
			fmt.Printf("SURVIVED %s\n", f.name)
		default:
			fmt.Printf("caught   %s (%s)\n", f.name, firstFailure.FindString(output))
		}
	}
	if survivors > 0 || len(faults) == 0 {
		return fmt.Errorf("%d of %d faults survived", survivors, len(faults))
	}
	return nil
}
