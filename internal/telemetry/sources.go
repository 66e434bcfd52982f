package telemetry

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/sluice/sluice/pool"
)

// Histograms are an exporter's [Wait] and [Run] for one pool.
type Histograms interface {
	// Observe takes a task's wait, and its run if it started.
	Observe(pool.Report)
}

// A Source is a pool that is exported under a name.
type Source[T Histograms] struct {
	Name       string
	Histograms T

	pool  *pool.Pool
	drops [Other + 1]atomic.Uint64
}

// Sources are the pools of one exporter. The zero value has none, and the methods
// are safe for concurrent use.
type Sources[T Histograms] struct {
	mu     sync.Mutex
	byName map[string]*Source[T]
}

// Add checks name, and has newPool make a pool from cfg with a hook that feeds
// new histograms. If cfg has an OnDone of its own, that runs afterwards.
func (s *Sources[T]) Add(name string, cfg pool.Config, newHistograms func() T,
	newPool func(pool.Config) (*pool.Pool, error),
) (*pool.Pool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case name == "":
		return nil, errors.New("the pool's name is empty")
	case !utf8.ValidString(name):
		return nil, fmt.Errorf("the pool's name %q is not valid UTF-8", name)
	case s.byName[name] != nil:
		return nil, fmt.Errorf("there is already a pool named %q", name)
	}

	// The hook keeps the source rather than the name, so a removed pool cannot
	// write to the series of its successor.
	source := &Source[T]{Name: name, Histograms: newHistograms()}
	next := cfg.OnDone
	cfg.OnDone = func(r pool.Report) {
		source.Histograms.Observe(r)
		if !r.Started {
			source.drops[ReasonOf(r.Err)].Add(1)
		}
		if next != nil {
			next(r)
		}
	}
	var err error
	if source.pool, err = newPool(cfg); err != nil {
		return nil, fmt.Errorf("pool %q: %w", name, err)
	}
	if s.byName == nil {
		s.byName = make(map[string]*Source[T])
	}
	s.byName[name] = source
	return source.pool, nil
}

// Remove forgets the named pool, and reports whether there was one.
func (s *Sources[T]) Remove(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.byName[name]
	delete(s.byName, name)
	return ok
}

// List returns the sources, in no order.
func (s *Sources[T]) List() []*Source[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.byName))
}
