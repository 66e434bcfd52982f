package pool

// When tasks take only nanoseconds, an eager worker does harm. If it snatches each
// task as it comes, it takes the submitter's cache lines away each time. If it
// competes with another worker, the two are slower than one. So a worker may hold
// back for a few microseconds, and it goes on doing so for as long as that pays:
//
//   - With nothing to take, it gathers, and that pays if several tasks come in.
//   - If another worker has been taking tasks too, it stands by, and that pays if
//     the others get through them faster than two could share them.
//
// A worker that holds back counts as searching, so no other is woken meanwhile. A
// hold that has not paid is not tried again for holdRest tasks. So an idle pool
// never spins, and slower tasks lose a few nanoseconds each.
type pace struct {
	runner          *worker // the last to take a task under the lock
	picked          uint64  // tasks that workers have taken
	gather, standBy hold
}

const holdRest = 512

// A holdKind gives a hold's lengths, in the steps of spin.Pause.
type holdKind struct {
	first, next int // the length of a trial, and of a hold after one that paid
	perTask     int // it pays if a task moves this often
}

var (
	gathering  = holdKind{first: 2048, next: 2048, perTask: 256}
	standingBy = holdKind{first: 2048, next: 32768, perTask: 100}
)

// A hold follows a count of tasks: those accepted, or those picked.
type hold struct {
	from   uint64 // the count from which it may be tried
	goal   uint64 // the count by which it has paid
	taken  bool   // a worker is holding back now; only one may
	paying bool   // the last time paid
}

func newPace() pace { return pace{gather: hold{from: holdRest}, standBy: hold{from: holdRest}} }

// crowdedLocked reports whether the worker may be in another's way.
func (w *worker) crowdedLocked() bool {
	p := w.pool
	return p.pace.runner != w && p.pace.picked >= p.pace.standBy.from && p.running > p.ready.Len()
}

// surplusLocked reports whether the worker should go idle though tasks wait: the
// others race through them, and one stands by to recruit if they stop.
func (w *worker) surplusLocked() bool {
	h := &w.pool.pace.standBy
	return h.taken && h.paying && w.crowdedLocked()
}

// holdBackLocked decides whether to hold back. If so, it returns for how long.
func (w *worker) holdBackLocked() (pause int) {
	switch p := w.pool; {
	case p.ready.Len() > 0 || p.lane.len > 0:
		if w.crowdedLocked() {
			return w.beginHoldLocked(&p.pace.standBy, &standingBy, p.pace.picked)
		}
	case p.running < p.slots && p.state == open:
		return w.beginHoldLocked(&p.pace.gather, &gathering, p.counts.accepted)
	}
	return 0
}

func (w *worker) beginHoldLocked(h *hold, kind *holdKind, count uint64) (pause int) {
	if h.taken || count < h.from {
		return 0
	}
	pause = kind.first
	if h.paying {
		pause = kind.next
	}
	h.taken, h.goal = true, count+uint64(pause/kind.perTask)
	w.holding = h
	w.searchLocked()
	return pause
}

func (w *worker) endHoldLocked() {
	p, h := w.pool, w.holding
	count := p.pace.picked
	if h == &p.pace.gather {
		p.topUpLocked()
		count = p.counts.accepted
	}
	w.holding, h.taken, h.paying = nil, false, count >= h.goal
	if !h.paying {
		h.from = count + holdRest
	}
}
