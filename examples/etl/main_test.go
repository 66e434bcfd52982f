package main

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

func Example() {
	main()
	// Output:
	// WEIR
	// LOCK
	// GATE
	// loaded 3 rows, then: read row 4: connection lost
}

func TestLoadedRowsHaveNoGap(t *testing.T) {
	const rows = 300
	failAt := func(row, bad int) error {
		if row == bad {
			return errors.New("no")
		}
		return nil
	}
	for name, c := range map[string]struct {
		read, transform, load int // the row at which each fails
		loaded                int
		err                   string
	}{
		"nothing fails":          {loaded: rows},
		"source fails at once":   {read: 1, err: "read row 1: no"},
		"source fails":           {read: 200, loaded: 199, err: "read row 200: no"},
		"transform fails":        {transform: 100, loaded: 99, err: "transform row 100: no"},
		"load fails":             {load: 100, loaded: 99, err: "load row 100: no"},
		"the earlier error wins": {read: 101, transform: 100, loaded: 99, err: "transform row 100: no"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, err := pool.New(pool.Config{MaxWorkers: 4})
				require.NoError(t, err)
				source := func(yield func(int, error) bool) {
					for row := 1; row <= rows && yield(row, failAt(row, c.read)); {
						row++
					}
				}
				transform := func(_ context.Context, row int) (int, error) {
					time.Sleep(time.Duration(7-row%7) * time.Millisecond) // later rows overtake
					return row, failAt(row, c.transform)
				}
				last := 0
				loaded, err := run(t.Context(), p, source, transform, func(row int) error {
					assert.Equal(t, last+1, row)
					last = row
					return failAt(row, c.load)
				})

				assert.Equal(t, c.loaded, loaded)
				assert.Equal(t, max(c.loaded, c.load), last)
				if c.err == "" {
					assert.NoError(t, err)
				} else {
					assert.EqualError(t, err, c.err)
				}
				assert.Zero(t, p.Stats().Running+p.Stats().Queued)
				require.NoError(t, p.Close())
			})
		})
	}
}
