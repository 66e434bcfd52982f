// Command bench measures Sluice beside other Go pools. It prints the rows of each
// section, and then a line for each of Sluice's speed targets.
//
//	go run ./bench                             # everything
//	go run ./bench -run group,do               # two sections
//	go run ./bench -run order -only LIFO -sluice -cpuprofile cpu.prof
//	go run ./bench -other                      # sizes and shapes that nothing was tuned to
//
// It needs a machine that is doing nothing else, and 4 GB for the section "backlog".
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

type settings struct {
	run    string         // names of sections, with commas between; "" for all
	only   *regexp.Regexp // selects rows
	rounds int
	scale  float64
	sluice bool // leave the rivals out
	other  bool
	busy   bool
}

func main() {
	hogIfAsked()
	log.SetFlags(0)
	s := settings{only: regexp.MustCompile("")}
	flag.StringVar(&s.run, "run", "", "measure only these `sections`, with commas between:\n"+names(usual.sections()))
	flag.TextVar(s.only, "only", s.only, "measure only the rows whose \"call, case\" matches this `regexp`")
	flag.IntVar(&s.rounds, "rounds", 5, "runs of each contender in each case; the longest cases take fewer")
	flag.Float64Var(&s.scale, "scale", 1, "multiplies the number of tasks in a run")
	flag.BoolVar(&s.sluice, "sluice", false, "measure Sluice alone, without its rivals")
	flag.BoolVar(&s.other, "other", false, "use other sizes and shapes than the usual ones")
	flag.BoolVar(&s.busy, "busy", false, "have another process keep one core busy in every run")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("bench: unexpected argument %q: name sections with -run", flag.Arg(0))
	}
	if *profile != "" {
		f, err := os.Create(*profile)
		if err != nil {
			log.Fatal("bench: ", err)
		}
		check(pprof.StartCPUProfile(f))
		defer pprof.StopCPUProfile()
	}
	if err := run(os.Stdout, s); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(out io.Writer, s settings) error {
	sections, err := s.sections()
	if err != nil {
		return err
	}
	text := fmt.Sprintf("%s, %s/%s, GOMAXPROCS %d. Medians of up to %d interleaved rounds, for one task.\n"+
		"10×64 is 10 submitters and 64 workers. ± is half the interquartile range.\n"+
		"A ratio is the rival's figure over Sluice's, so above 1x Sluice is ahead.\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), s.rounds)
	var verdicts []verdict
	for _, sec := range sections {
		var rows []row
		start := time.Now()
		for _, w := range sec.workloads {
			rows = append(rows, measure(w, s)...)
		}
		if rows == nil {
			continue
		}
		if _, err := io.WriteString(out, text+table(sec, rows, time.Since(start))); err != nil {
			return err
		}
		text, verdicts = "", append(verdicts, judge(sec, rows)...)
	}
	if text != "" {
		return fmt.Errorf("no row matches -only %q", s.only)
	}
	_, err = io.WriteString(out, summary(verdicts))
	return err
}

// sections returns the sections that s selects.
func (s settings) sections() (chosen []section, err error) {
	if s.rounds < 1 || !(s.scale > 0) {
		return nil, errors.New("-rounds and -scale must be above 0")
	}
	all := usual.sections()
	if s.other {
		all = other.sections()
	}
	if s.run == "" {
		return all, nil
	}
	for name := range strings.SplitSeq(s.run, ",") {
		i := slices.IndexFunc(all, func(sec section) bool { return sec.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no section is named %q: choose from %s", name, names(all))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

func names(sections []section) string {
	var all []string
	for _, sec := range sections {
		all = append(all, sec.name)
	}
	return strings.Join(all, ",")
}

// check stops the benchmark: figures from a run that went wrong are worthless.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
