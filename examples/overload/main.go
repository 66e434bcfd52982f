// Overload offers the same seeded load, from half to three times capacity, to a
// real pool on five kinds of queue. It prints how many tasks each one finishes in
// time and how long they wait, and draws a chart. A run takes under a minute.
//
//	go run ./examples/overload -chart docs/overload.png
//
// With -tenants it shows how long a quiet tenant waits beside one that floods the
// pool, and beside one whose calls hang.
//
//	go run ./examples/overload -tenants -chart docs/tenants.png
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"time"
)

// factors are the loads, as multiples of capacity.
var factors = []float64{0.5, 0.75, 0.9, 1, 1.1, 1.25, 1.5, 2, 2.5, 3}

func main() {
	chart := flag.String("chart", "", "PNG `file` for the chart (default overload.png, or tenants.png)")
	tenants := flag.Bool("tenants", false, "measure a quiet tenant's wait beside a noisy one")
	seed := flag.Uint64("seed", 1, "seed of the load")
	length := flag.Duration("length", 5*time.Second, "how long each load lasts")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() > 0 {
		log.Fatalf("overload: unexpected argument %q", flag.Arg(0))
	}

	var err error
	if *tenants {
		var scenes []scene
		if scenes, err = besideNeighbours(os.Stdout, *seed, *length); err == nil {
			err = drawTenants(cmp.Or(*chart, "tenants.png"), scenes, *length)
		}
	} else {
		var rounds []round
		if rounds, err = sweep(os.Stdout, factors, *seed, *length); err == nil {
			err = drawChart(cmp.Or(*chart, "overload.png"), rounds)
		}
	}
	if err != nil {
		log.Fatal("overload: ", err)
	}
}

// A round is one load, and each strategy's result.
type round struct {
	factor  float64
	results []result
}

// sweep runs a round for each factor, and prints the table as it goes.
func sweep(out io.Writer, factors []float64, seed uint64, length time.Duration) (rounds []round, err error) {
	if length <= 0 {
		return nil, errors.New("-length must be above 0")
	}
	// A sleep overshoots, so capacity is measured: in a first round, on busy workers.
	nominal := workers / taskTime.Seconds()
	results, err := compare(newLoad(seed, nominal, length/2), length/2)
	if err != nil {
		return nil, err
	}
	capacity := results[0].capacity

	table := fmt.Appendf(nil, "%d workers, %v tasks, %v deadline, room for %d: capacity is %.0f tasks/s\n",
		workers, taskTime, deadline, room, capacity)
	for _, factor := range factors {
		load := newLoad(seed, factor*capacity, length)
		if results, err = compare(load, length); err != nil {
			return nil, err
		}
		rounds = append(rounds, round{factor, results})

		table = fmt.Appendf(table, "\n%-16s goodput/s  of capacity  p50 wait ms  p99 wait ms    lost\n",
			fmt.Sprintf("load %gx", factor))
		for i, r := range results {
			table = fmt.Appendf(table, "%-9s%-7v %9.0f  %10.1f%%  %11.1f  %11.1f  %6d\n", strategies[i].name,
				strategies[i].overflow, r.goodput, r.percent(), milliseconds(r.p50), milliseconds(r.p99), r.lost)
		}
		if _, err := out.Write(table); err != nil {
			return nil, err
		}
		table = nil
	}
	return rounds, nil
}

// percent returns the goodput as a share of what that trial's workers could do.
func (r result) percent() float64 { return 100 * r.goodput / r.capacity }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
