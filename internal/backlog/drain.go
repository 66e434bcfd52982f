package backlog

import (
	"slices"
	"unsafe"
)

// Drain removes the wanted items, in the queue's order as far as it will pop them.
// A broken queue may keep some, which no longer count.
func (b *Backlog[T]) Drain() (items []T) {
	want := b.live
	b.live += len(b.refused)
	if b.fault != nil { // a Pop that panics would lose its item
		items = b.removeAll()
	}
	for item, ok := b.Pop(); ok; item, ok = b.Pop() {
		items = append(items, item)
		b.Finish(item)
	}
	items = append(items, b.removeAll()...) // a Finisher may have held some back

	// A refused item has an owner elsewhere, so it must not come out here too. If the
	// count is right as it is, an item that looks the same is another.
	for _, refused := range b.refused {
		i := slices.IndexFunc(items, func(item T) bool { return memory(&item) == memory(&refused) })
		if i >= 0 && len(items) != want {
			items = slices.Delete(items, i, i+1)
		}
	}
	if len(items) < want {
		b.Fail(errStuck)
	}
	b.live, b.refused = 0, nil
	return items
}

// memory lets items be compared that hold a function.
func memory[T any](item *T) string {
	return unsafe.String((*byte)(unsafe.Pointer(item)), unsafe.Sizeof(*item))
}

func (b *Backlog[T]) removeAll() (items []T) {
	if b.live == 0 || b.remover == nil {
		return nil
	}
	defer b.contain()
	b.remover.RemoveFunc(func(item T) bool {
		if !b.isDead(item) && b.live > 0 {
			items = append(items, item)
			b.live--
		}
		return true
	})
	b.dead = 0
	return items
}
