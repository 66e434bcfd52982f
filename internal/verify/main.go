// Command verify tests the tests. It plants faults in the pool, one at a time, and fails
// unless the test that each names catches it every time. Run it from the module's root:
//
//	go run ./internal/verify [-run REGEXP] [-count N]
//
// The faults are edits that are laid over the code as it is compiled, so nothing changes on
// disk. If the code that one quotes has moved, the command says which to update.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"
)

func main() {
	log.SetFlags(0)
	count := flag.Int("count", 5, "how often each fault must be caught")
	selected := regexp.MustCompile("")
	flag.TextVar(selected, "run", selected, "plant only the faults that match this `regexp`")
	flag.Parse()

	chosen := slices.DeleteFunc(faults, func(f fault) bool { return !selected.MatchString(f.name) })
	switch {
	case flag.NArg() > 0 || *count < 1:
		log.Fatal("usage: go run ./internal/verify [-run REGEXP] [-count N], with N above 0")
	case len(chosen) == 0:
		log.Fatalf("no fault matches %q", selected)
	}
	if err := verify(chosen, *count); err != nil {
		log.Fatal(err)
	}
}

func verify(faults []fault, count int) error {
	dir, err := os.MkdirTemp("", "sluice-verify")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	b, err := newBuild(dir, faults)
	if err != nil {
		return err
	}
	survivors := 0
	for _, f := range faults {
		caught, err := catches(b, f, count)
		if err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		verdict := "caught"
		if caught < count {
			verdict = "SURVIVED"
			survivors++
		}
		fmt.Printf("%-8s %d/%d  %s (%s)\n", verdict, caught, count, f.name, f.test.name)
	}
	if survivors > 0 {
		return fmt.Errorf("%d of %d faults survived", survivors, len(faults))
	}
	fmt.Printf("all %d faults were caught\n", len(faults))
	return nil
}

// catches returns in how many of count runs the test of f fails with f planted.
func catches(b *build, f fault, count int) (caught int, err error) {
	// A failure proves nothing if the test fails anyway.
	if output, _, err := b.run(f.test, ""); err != nil || !strings.Contains(output, "--- PASS: "+f.test.name+" ") {
		return 0, errors.Join(fmt.Errorf("%s does not pass without the fault:\n%s", f.test.name, output), err)
	}
	for range count {
		_, failed, err := b.run(f.test, f.name)
		if err != nil {
			return 0, err
		}
		if failed {
			caught++
		}
	}
	return caught, nil
}
