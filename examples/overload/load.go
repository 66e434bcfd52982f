package main

import (
	"math/rand/v2"
	"time"
)

// A request is one task of the load.
type request struct {
	at       time.Duration // from the start of the trial
	tenant   string
	priority int
}

var quietTenants = []string{"a", "b", "c", "d"}

// newLoad returns requests that arrive at random, at a mean rate per second. One
// tenant sends four in five. Whoever sends it, one request in four is urgent.
func newLoad(seed uint64, rate float64, length time.Duration) (load []request) {
	random := rand.New(rand.NewPCG(seed, 0))
	for at := time.Duration(0); ; {
		at += time.Duration(random.ExpFloat64() / rate * float64(time.Second))
		if at >= length {
			return load
		}
		r := request{at: at, tenant: "noisy"}
		if random.IntN(5) == 0 {
			r.tenant = quietTenants[random.IntN(len(quietTenants))]
		}
		if random.IntN(4) == 0 {
			r.priority = 1
		}
		load = append(load, r)
	}
}
