package pool

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/backlog"
	"github.com/sluice/sluice/internal/keys"
	"github.com/sluice/sluice/internal/lane"
	"github.com/sluice/sluice/internal/list"
	"github.com/sluice/sluice/internal/park"
	"github.com/sluice/sluice/internal/ring"
	"github.com/sluice/sluice/internal/spin"
	"github.com/sluice/sluice/internal/taskctx"
	"github.com/sluice/sluice/internal/timers"
	"github.com/sluice/sluice/policy"
)

// A Pool runs tasks on a limited number of workers. Make one with [New], and end
// it with [Pool.Close], [Pool.Shutdown], [Pool.Stop] or [Pool.Abort]. Its methods
// are safe for concurrent use.
type Pool struct {
	// Set by New.
	overflow    policy.Policy
	onError     func(Task, error)
	onDone      func(Report)
	wrap        func(context.Context, Task, Func) error
	hooked      bool  // onDone or wrap is set, so every task is timed
	simple      bool  // the queue only orders: it does not limit, shed or keep keys apart
	order       order // what the pool knows of its queue's order
	capacity    int
	minWorkers  int
	idleTimeout time.Duration
	domain      taskctx.Domain // its Life ends at Abort
	abort       context.CancelCauseFunc

	maxWorkers atomic.Int64 // written under mu

	lane lane.Lane[Task, cohort]

	// mu guards everything below, and all jobs, cohorts, parents and waiters. Every
	// unexported method of Pool needs it, unless its comment says otherwise. The fields
	// that every task touches come first, to share few cache lines.
	mu        spin.Mutex
	state     state
	calm      bool // see isCalm
	paused    bool
	ticking   bool            // coarse is up to date
	negative  bool            // the default queue may hold a priority below 0
	streak    int             // tasks in a row that could go in the lane
	free      int             // slots; below 0 after Resize has cut them
	running   int             // started tasks, with or without a slot
	places    int             // waiting tasks that have room, but for those in the lane
	ready     ring.Ring[Task] // started tasks that no worker has picked up yet
	toppedUp  uint64          // counts.succeeded at the last topUp
	lessee    *run            // has a lease on the lane
	solo      *run            // was the last to have the lock, and took a task from the lane
	soloTasks int             // in a row
	counts    counts
	coarse    timers.Time // the clock, at most one tick ago
	woken     park.Batch  // to signal at unlock
	drops     []drop      // to report at unlock
	backlog   backlog.Backlog[Task]
	crew      crew

	resumers list.List[parent] // tasks that need a slot to go on
	unhelped list.List[parent] // those that borrowForResumers has yet to look at
	keepers  list.List[waiter] // nested waits that keep their slot
	adrift   int               // those that have passed it on, and are nobody's heir
	visits   int               // waits of tasks for other pools
	lines    lines
	accounts keys.Table[share]
	cohorts  cohorts
	unique   uniques
	timers   timers.Set[*job]
	alarms   struct{ tick, reap, queue, poll timers.Alarm[*job] }
	queueDue time.Time // what alarms.queue is set for
	reports  reports
	ending   ending

	runs         list.List[run]
	spareRuns    []*run
	spareWaiters []*waiter
	unpaused     list.List[waiter] // nested waits that can pass their slot on at Resume
}

// New returns a running pool, or an error that names the field of cfg at fault.
func New(cfg Config) (*Pool, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	p := &Pool{
		overflow:    cfg.Overflow,
		onError:     cfg.OnError,
		onDone:      cfg.OnDone,
		wrap:        cfg.Wrap,
		hooked:      cfg.OnDone != nil || cfg.Wrap != nil,
		minWorkers:  cfg.MinWorkers,
		idleTimeout: cfg.IdleTimeout,
		free:        min(cfg.MaxWorkers, unlimited),
	}
	p.maxWorkers.Store(int64(cfg.MaxWorkers))
	p.ending.refusal = ErrClosed
	p.domain.Life, p.abort = context.WithCancelCause(context.Background())
	p.timers.Start(p.ring)
	if err := p.adopt(cfg); err != nil {
		return nil, err
	}
	p.simple = !p.backlog.Finishes() && !p.backlog.Keyed() && !p.backlog.Sheds()
	p.startIdleWorkers(cfg.MinWorkers)
	return p, nil
}

// acquire is the part of lock that a worker needs between two tasks.
func (p *Pool) acquire() {
	if p.mu.Lock(); p.lessee != nil {
		p.revoke()
	}
}

// lock locks the pool and shuts the lane's inbox, so that the counts are exact.
func (p *Pool) lock() {
	p.acquire()
	if p.solo = nil; p.lane.IsOpen() {
		p.collect(0)
	}
	if p.free > 0 && p.lane.Len() > 0 {
		p.dispatch()
	}
}

// unlock draws the consequences of whatever changed under the lock, and unlocks. So
// the code under the lock only records facts, and whenever the lock is free:
//
//   - no task that may start or go on waits while a slot is free;
//   - no line's first task has room;
//   - if a task waits for a worker, or could come through the inbox and need one,
//     then a worker is on its way;
//   - the hooks of dropped tasks are on their way, or take room until they are.
func (p *Pool) unlock() {
	p.settle()
	if p.drops != nil {
		p.delegateDrops()
	}
	var recruit *worker
	if p.crew.searching == 0 && (p.ready.Len() > 0 || p.free > 0 && p.lane.IsOpen()) {
		recruit = p.recruit()
	}
	p.calm = p.isCalm()
	woken := p.woken
	if !woken.Empty() {
		p.woken = park.Batch{}
	}
	p.mu.Unlock()

	woken.Wake()
	if recruit != nil {
		go recruit.work()
	}
}

// settle moves tasks forward, and then tells those who wait for the whole pool.
func (p *Pool) settle() {
	if p.lines.tickets > 0 || p.free > 0 && p.backlog.Len()+p.lane.Len()+p.resumers.Len() > 0 {
		p.dispatch()
	}
	for p.keepers.Len() > 0 && p.adrift+p.resumers.Len() > 0 && p.breakStandstill() {
		p.dispatch()
	}
	if p.visits > 0 {
		p.borrowForResumers()
	}
	if p.state != open || p.ending.watchers.Len() > 0 || p.backlog.Fault() != nil {
		p.review()
	}
}
