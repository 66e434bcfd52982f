// Command bench measures Sluice beside other Go pools, and prints the tables of
// docs/performance.md.
//
//	go run ./bench [-run REGEXP] [-rounds N] [-scale X] [-chart FILE] [-peers]
//
// It needs a machine that is doing nothing else.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
)

type settings struct {
	run    *regexp.Regexp // selects "section/workload"
	only   *regexp.Regexp // selects contenders
	rounds int
	scale  float64
	peers  bool
	chart  string
}

func main() {
	log.SetFlags(0)
	s := settings{run: regexp.MustCompile(""), only: regexp.MustCompile("")}
	flag.TextVar(s.run, "run", s.run, "measure only the workloads whose section/name matches this `regexp`")
	flag.TextVar(s.only, "only", s.only, "measure only the contenders that match this `regexp`")
	flag.IntVar(&s.rounds, "rounds", 7, "runs of each contender on each workload")
	flag.Float64Var(&s.scale, "scale", 1, "multiplies the number of tasks in a run")
	flag.BoolVar(&s.peers, "peers", false, "list every peer's figures under each table")
	flag.StringVar(&s.chart, "chart", "", "draw the Submit section to this `file` (.png or .svg)")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	flag.Parse()
	if s.rounds < 1 || s.scale <= 0 {
		log.Fatal("bench: -rounds and -scale must be above 0")
	}
	if *profile != "" {
		f, err := os.Create(*profile)
		check(err)
		check(pprof.StartCPUProfile(f))
		defer pprof.StopCPUProfile()
	}
	check(report(os.Stdout, s))
}

func report(out io.Writer, s settings) error {
	text := fmt.Sprintf("%s, %s/%s, %d CPUs. Medians of %d interleaved rounds; ± is half the interquartile range.\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), s.rounds)
	for _, sec := range sections() {
		var results []result
		for _, w := range sec.workloads {
			if s.run.MatchString(sec.name + "/" + w.name) {
				results = append(results, measure(w, s))
			}
		}
		if results == nil {
			continue
		}
		if _, err := io.WriteString(out, text+table(sec, results, s.peers)); err != nil {
			return err
		}
		text = ""
		if sec.charted && s.chart != "" {
			if err := drawChart(s.chart, results); err != nil {
				return err
			}
		}
	}
	if text != "" {
		return fmt.Errorf("bench: no workload matches %q", s.run)
	}
	return nil
}

// check stops the benchmark: figures from a run that went wrong are worthless.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
