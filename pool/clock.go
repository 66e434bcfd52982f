package pool

import (
	"time"

	"github.com/sluice/sluice/internal/keys"
	"github.com/sluice/sluice/internal/timers"
)

// setAlarm sets the alarm of a waiting or blocked job for the earlier of its two times.
func (p *Pool) setAlarm(j *job) {
	when := j.plan.expiry
	if j.early() {
		when = min(when, j.plan.due)
	}
	if when != timers.Never {
		j.plan.alarm.Value = j
		p.timers.Add(&j.plan.alarm, when)
	}
}

// ring takes the lock, and acts on the alarms that are due.
func (p *Pool) ring() {
	p.lock()
	defer p.unlock()
	p.timers.Expire(func(a *timers.Alarm[*job], now timers.Time) {
		switch a {
		case &p.alarms.tick:
			p.ticking = false
		case &p.alarms.reap:
			p.reap()
		case &p.alarms.poll:
			p.retryHeld()
		case &p.alarms.queue: // unlock asks the queue again
		default:
			p.ringFor(a.Value, now)
		}
	})
}

func (p *Pool) ringFor(j *job, now timers.Time) {
	blocked := j.state == jobFresh
	switch expired := now >= j.plan.expiry; {
	case expired && blocked:
		p.wake(j.ticket.waiter, ErrExpired)
	case expired:
		p.cancel(j, ErrExpired)
	case j.state == jobDelayed:
		excess := j.excess && p.room() < 0 // being due gives it no room
		j.excess = j.excess && !excess
		p.leave(j.task(), jobDelayed)
		j.plan.due = 0
		if p.readmit(j.task()); excess && j.waiting() {
			j.excess = true
		} else if excess {
			p.relieve(j.parent)
		}
	default:
		j.plan.due = 0
		p.setAlarm(j)
		if k := j.ticket; k.line.cohort == nil { // now a free slot will do for it
			p.removeTicket(k)
			p.addTicket(k, nil)
		}
	}
}

// awaitQueue follows a Pop that gave nothing, and sets an alarm if the queue names a time.
func (p *Pool) awaitQueue() {
	if due := p.backlog.Due(); !due.IsZero() && (!due.Equal(p.queueDue) || !p.alarms.queue.Listed()) {
		p.queueDue = due
		p.timers.Add(&p.alarms.queue, p.timers.At(due, time.Now()))
	}
}

// startTick reads the clock for all the tasks that start within the next tick, so that a
// plain task need not.
func (p *Pool) startTick() {
	p.ticking, p.coarse = true, p.timers.Now()
	p.timers.Add(&p.alarms.tick, p.coarse.Add(keys.Grain))
}

// roughly returns the time, at most one tick ago.
func (p *Pool) roughly() timers.Time {
	if p.ticking {
		return p.coarse
	}
	return p.timers.Now()
}
