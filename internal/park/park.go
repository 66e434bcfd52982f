// Package park puts goroutines to sleep, and wakes them in two steps. A sleeper is
// added to a batch under its owner's lock, which decides every race, and signalled
// after the unlock, which keeps the scheduler's work out of the critical section.
package park

// A Sleeper is where one goroutine sleeps. It may be used again after each signal
// has been received. Like a channel, it must stay in its synctest bubble.
type Sleeper struct {
	signal chan struct{} // has room for the one signal
	next   *Sleeper
}

// New returns a sleeper that has not been signalled.
func New() Sleeper { return Sleeper{signal: make(chan struct{}, 1)} }

// Signal returns the channel that receives the signal, for use in a select.
func (s *Sleeper) Signal() <-chan struct{} { return s.signal }

// Sleep blocks until s is signalled or either channel is closed, and reports
// whether it received the signal. The channels may be nil.
func (s *Sleeper) Sleep(done, other <-chan struct{}) bool {
	if done == nil && other == nil {
		<-s.signal // much cheaper than a select
		return true
	}
	select {
	case <-s.signal:
		return true
	case <-done:
	case <-other:
	}
	return false
}

// A Batch holds sleepers that are to be signalled. The zero value is empty.
type Batch struct{ first *Sleeper }

// Add puts s in the batch.
func (b *Batch) Add(s *Sleeper) { s.next, b.first = b.first, s }

// Empty reports whether the batch has no sleeper.
func (b Batch) Empty() bool { return b.first == nil }

// Wake signals every sleeper. It never blocks.
func (b Batch) Wake() {
	for s := b.first; s != nil; {
		next := s.next // once signalled, s may be in another batch
		s.next = nil
		s.signal <- struct{}{}
		s = next
	}
}
