package pool

import "slices"

// drain removes the tasks in queue order. From a broken queue it gets what it can.
func (b *backlog) drain() []Task {
	doubtful := b.doubtful
	b.doubtful = Task{}
	if doubtful.origin == nil || doubtful.job() != nil { // a job would pass for a tombstone
		return b.removeAll()
	}
	// That task has an owner elsewhere, so it must not come out here too. If the
	// count is right without it, any task that looks the same is another.
	want := b.live
	b.live++
	tasks := b.removeAll()
	if i := slices.IndexFunc(tasks, doubtful.same); i >= 0 && len(tasks) != want {
		tasks = slices.Delete(tasks, i, i+1)
	}
	b.live = want - len(tasks)
	return tasks
}

func (b *backlog) removeAll() []Task {
	if b.fault != nil { // a Pop that panics would lose its task
		return append(b.removeRest(), b.popAll()...)
	}
	return append(b.popAll(), b.removeRest()...) // a Finisher may have held some back
}

func (b *backlog) popAll() (tasks []Task) {
	for t, ok := b.pop(); ok; t, ok = b.pop() {
		tasks = append(tasks, t)
		if b.finisher != nil {
			b.finish(t)
		}
	}
	return tasks
}

func (b *backlog) removeRest() (tasks []Task) {
	if b.live == 0 || b.remover == nil {
		return nil
	}
	defer b.contain()
	b.remover.RemoveFunc(func(t Task) bool {
		if !isTombstone(t) && b.live > 0 {
			tasks = append(tasks, t)
			b.live--
		}
		return true
	})
	b.dead = 0
	return tasks
}
