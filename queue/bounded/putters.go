package bounded

import "github.com/sluice/sluice/internal/list"

// An outcome is what became of an attempt to serve a blocked Put.
type outcome int

const (
	served  outcome = iota // it has its answer
	keyFull                // it waits for a limit of its key, which waiter.key names
	allWait                // no later Put can be served either
)

// putters holds the blocked Put calls. Each joins one line. If it gets to the front and
// is held back by its key, it steps aside, and so do the later calls with that key.
type putters[T any] struct {
	line  list.List[waiter[T]]
	aside list.List[keyLine[T]] // all of these came before all in line
	byKey map[string]*keyLine[T]
}

type keyLine[T any] struct {
	key     string
	waiters list.List[waiter[T]]
	node    list.Node[keyLine[T]]
}

func (p *putters[T]) empty() bool { return p.line.Len() == 0 && p.aside.Len() == 0 }

// holds reports whether a Put with key has stepped aside.
func (p *putters[T]) holds(key string) bool { return p.byKey[key] != nil }

// serve calls try for each Put that no earlier one holds up. It takes time for each key
// that has stepped aside, but not for each of its calls.
func (p *putters[T]) serve(try func(*waiter[T]) outcome) {
	for range p.aside.Len() {
		k, result := p.aside.Front(), served
		waiting := k.waiters.Len()
		for result == served && k.waiters.Len() > 0 {
			result = try(k.waiters.Front())
		}
		if result == allWait && k.waiters.Len() == waiting {
			return // it has not had its turn, and stays in front
		}
		k.node.Remove()
		if k.waiters.Len() > 0 {
			p.aside.PushBack(&k.node, k)
		} else {
			delete(p.byKey, k.key)
		}
		if result == allWait {
			return
		}
	}
	if p.aside.Len() == 0 {
		p.byKey = nil // a map never shrinks
	}
	for p.line.Len() > 0 {
		w := p.line.Front()
		switch try(w) {
		case allWait:
			return
		case keyFull:
			p.stepAside(w)
		}
	}
}

func (p *putters[T]) stepAside(w *waiter[T]) {
	k := p.byKey[w.key]
	if k == nil {
		if p.byKey == nil {
			p.byKey = map[string]*keyLine[T]{}
		}
		k = &keyLine[T]{key: w.key}
		p.byKey[k.key] = k
		p.aside.PushBack(&k.node, k)
	}
	w.node.Remove()
	w.aside, w.key = true, ""
	k.waiters.PushBack(&w.node, w)
}
