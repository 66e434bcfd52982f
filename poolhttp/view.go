package poolhttp

import (
	"time"

	"github.com/sluice/sluice/pool"
)

// maxRows is the length at which a list is cut.
const maxRows = 50

// An overview is all that Debug shows. It holds only text and numbers, so that neither
// format can reach a task's Value or context. The JSON has these field names.
type overview struct {
	Time  time.Time
	Pools []poolView
}

type poolView struct {
	Name           string
	Stats          pool.Stats
	Started        []startedView
	StartedOmitted int
	Keys           []keyView
	KeysOmitted    int
}

type startedView struct {
	Func, Key string
	Priority  int
	Seconds   float64
	Waiting   bool
}

type keyView struct {
	Key                      string
	Running, Queued, Blocked int
	OldestSeconds            float64
}

func viewOf(name string, s pool.Snapshot) poolView {
	v := poolView{Name: name, Stats: s.Stats}
	v.Started, v.StartedOmitted = cut(s.Started, func(s pool.Started) startedView {
		return startedView{s.Task.Name(), s.Task.Key(), s.Task.Priority(), s.For.Seconds(), s.Waiting}
	})
	v.Keys, v.KeysOmitted = cut(s.Keys, func(k pool.KeyStats) keyView {
		return keyView{k.Key, k.Running, k.Queued, k.Blocked, k.Oldest.Seconds()}
	})
	return v
}

// cut returns views of the first maxRows items, and the number of the rest.
func cut[T, V any](items []T, view func(T) V) (rows []V, omitted int) {
	rows = make([]V, min(len(items), maxRows))
	for i := range rows {
		rows[i] = view(items[i])
	}
	return rows, len(items) - len(rows)
}
