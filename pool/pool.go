package pool

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/list"
	"github.com/sluice/sluice/internal/ring"
	"github.com/sluice/sluice/internal/spin"
	"github.com/sluice/sluice/policy"
)

// A Pool runs tasks on a limited number of workers. Make one with [New], and end
// it with [Pool.Close], [Pool.Shutdown] or [Pool.Abort]. Its methods are safe for
// concurrent use.
type Pool struct {
	// Set by New.
	hasLane     bool
	overflow    policy.Policy
	onError     func(Task, error)
	onDone      func(Report)
	minWorkers  int
	idleTimeout time.Duration
	epoch       time.Time
	aborted     context.Context // ends at Abort
	abort       context.CancelCauseFunc

	maxWorkers atomic.Int64 // written under mu
	reporters  atomic.Int32 // goroutines that unlock has started

	// Each pool has its own, since a channel must stay in its synctest bubble.
	spareWaiters sync.Pool

	lane lane

	// mu guards everything below, and the pool's groups, futures and jobs. Take it
	// with lock, which a worker replaces with checkInLocked, and release it with
	// unlock or unlockAndReport. The fields that every task touches come first, to
	// share few cache lines.
	mu      spin.Mutex
	state   state
	slots   int             // how many tasks may have a slot: maxWorkers, or 0 while paused
	running int             // tasks that have a slot
	ready   ring.Ring[Task] // those of them that no worker has picked up yet
	counts  counts
	woken   *waiter // to signal at unlock
	drops   []drop  // to report at unlock
	line    line    // tasks that wait for room
	backlog backlog
	pace    pace
	crew    crew

	aside     int // tasks that run in their caller, or on a lent slot
	lined     int // accepted tasks in the pool's line or a group's
	reporting int // dropped tasks whose hooks have not returned

	blocked  list.List[waiter] // submitters with a ticket in any line
	lenders  list.List[waiter] // nested waits that will lend their slot at Resume
	watchers list.List[waiter] // calls of Wait
	closers  list.List[waiter] // calls of Shutdown

	cohorts    cohorts
	started    startedJobs
	refusal    error // for submitters, once the pool is not open
	brokenDown bool  // the queue's fault has been dealt with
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
		minWorkers:  cfg.MinWorkers,
		idleTimeout: cfg.IdleTimeout,
		slots:       min(cfg.MaxWorkers, unlimited),
		pace:        newPace(),
		refusal:     ErrClosed,
	}
	p.maxWorkers.Store(int64(cfg.MaxWorkers))
	p.aborted, p.abort = context.WithCancelCause(context.Background())
	if err := p.backlog.init(cfg.Queue, cfg.Overflow == policy.Evict); err != nil {
		return nil, err
	}
	p.line.strict = p.backlog.finisher != nil
	if p.onDone != nil {
		p.epoch = time.Now()
	} else if p.backlog.isDefault || p.backlog.isFIFO {
		p.hasLane = true
	}
	p.startIdleWorkers(cfg.MinWorkers)
	return p, nil
}

// lock locks the pool and brings its books up to date with the lane.
func (p *Pool) lock() {
	p.mu.Lock()
	if p.lane.windowOpen {
		p.shutWindowLocked()
	}
	if p.lane.inboxOpen.Load() {
		p.collectLocked(0)
	}
}

// unlockAndReport unlocks the pool, and runs the hooks of the tasks that were
// dropped meanwhile. It is for the last thing that a call does.
func (p *Pool) unlockAndReport() {
	if drops := p.release(); drops != nil {
		p.reportDrops(drops)
	}
}

// unlock is for a goroutine that has more to do, and so must not get stuck in
// someone else's hook. It seldom has drops to report.
func (p *Pool) unlock() {
	if drops := p.release(); drops != nil {
		p.reporters.Add(1)
		go func() {
			defer p.reporters.Add(-1)
			p.reportDrops(drops)
		}()
	}
}

// release draws the consequences of whatever changed under the lock, and unlocks.
// So the code under the lock only records facts, and whenever the lock is free:
//
//   - no task that may start waits while a slot is free;
//   - the line's first task has no room;
//   - if a task waits for a worker, or could come through the inbox and need one,
//     then a worker is on its way.
func (p *Pool) release() []drop {
	if p.dispatchDueLocked() {
		p.dispatchLocked()
	}
	if p.state != open || p.backlog.fault != nil || p.watchers.Len() > 0 {
		p.reviewLocked()
	}
	var recruit *worker
	if p.crew.searching == 0 && (p.ready.Len() > 0 || p.running < p.slots) {
		recruit = p.recruitLocked()
	}
	if p.lane.pushed {
		p.openInboxLocked()
	}
	woken, drops := p.woken, p.drops
	if woken != nil || drops != nil {
		p.woken, p.drops = nil, nil
	}
	p.mu.Unlock()

	signalAll(woken)
	if recruit != nil {
		go recruit.work()
	}
	return drops
}

// freeLocked returns the number of free slots.
func (p *Pool) freeLocked() int { return max(0, p.slots-p.running) }
