package main

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// A plan holds the sizes and shapes that the sections are made from.
type plan struct {
	shapes     []shape
	few, many  shape // for the sections that have no time for all the shapes
	sizes      []time.Duration
	rooms      []int // small capacities
	capacity   int
	priorities int
	keys       int
	hotKeys    int // for Unique
	batch      int // of futures
	crowd      int // callers
	hosts      int
}

var (
	usual = plan{
		shapes: []shape{{1, 2}, {1, 1000}, {10, 64}, {100, 2}, {100, 1000}},
		few:    shape{1, 2}, many: shape{100, 64},
		sizes: []time.Duration{100, time.Microsecond, 10 * time.Microsecond, 100 * time.Microsecond},
		rooms: []int{16, 100}, capacity: 4096, priorities: 8, keys: 64, hotKeys: 1000, batch: 1000, crowd: 10_000, hosts: 20,
	}
	other = plan{
		shapes: []shape{{1, 5}, {2, 200}, {3, 8}, {30, 300}, {70, 3}},
		few:    shape{2, 5}, many: shape{30, 300},
		sizes: []time.Duration{300, 3 * time.Microsecond, 5 * time.Microsecond, 40 * time.Microsecond},
		rooms: []int{7, 250}, capacity: 1500, priorities: 5, keys: 300, hotKeys: 90, batch: 150, crowd: 25_000, hosts: 13,
	}
)

// sections returns every section. Those that start goroutines by the hundred
// thousand come last, since the runtime keeps a record of each for good.
func (p plan) sections() []section {
	plain := p.plainFIFO()
	return []section{
		{"submit", "empty tasks in order of arrival",
			[]target{{rival: libraries, mean: 5, noAlloc: true}, {rival: channels, mean: 2}},
			over(p.shapes, 200_000, floods(byDefault, p.boundedFIFO()), plain)},
		{"order", fmt.Sprintf("empty tasks with %d priorities, or in another order; the rivals run their plain FIFO", p.priorities),
			[]target{{rival: libraries, mean: 3, each: 1.5}},
			over(p.shapes, 150_000, floods(p.orders()...), plain)},
		{"keys", fmt.Sprintf("empty tasks with %d keys; the rivals run their plain FIFO", p.keys),
			[]target{{rival: libraries, mean: 1}},
			over(p.shapes, 100_000, floods(p.keyed()...), plain)},
		{"group", "empty members of one group",
			[]target{{rival: libraries, mean: 4, noAlloc: true}},
			over(p.shapes, 100_000, groups)},
		p.doSection(),
		{"map", "empty items, with results in order",
			[]target{{rival: libraries, mean: 3}},
			slices.Concat(over(p.oneSubmitter(), 100_000, maps), over(p.oneSubmitter(), 100_000, chanMaps))},
		{"async", fmt.Sprintf("empty futures, %d at a time", p.batch),
			[]target{{rival: libraries, mean: 3}},
			over(p.shapes, 100_000, futures(p.batch))},
		p.sliceSection(),
		{"prom", "empty tasks, with histograms of the wait and the run",
			[]target{{rival: libraries, mean: 2}},
			over(p.shapes, 100_000, observed)},
		{"timeout", "empty tasks with a time limit, beside pond with context.WithTimeout",
			[]target{{rival: libraries, mean: 2}},
			over(p.shapes, 50_000, timeLimits)},
		{"unique", "changes to keys on a serial queue, where a change replaces a waiting one",
			[]target{{rival: libraries, mean: 2}},
			slices.Concat(
				named(fmt.Sprint(p.hotKeys, " keys"), over(p.shapes, 100_000, controllers(p.hotKeys))),
				named("new keys", over(p.ends(), 50_000, controllers(math.MaxInt))))},
		p.coresSection(),
		p.workSection(),
		p.roomSection(),
		p.crowdSection(),
		p.busySection(),
		p.smallSection(),
		p.memorySection(),
		p.hostsSection(),
		p.tenantSection(),
		{"startat", "1,000,000 empty tasks are pending and then come due, beside pond with time.AfterFunc",
			[]target{{rival: libraries, mean: 2}},
			[]workload{{name: p.few.String(), shape: p.few, tasks: 1_000_000, maxRounds: 3, contenders: delays}}},
		p.backlogSection(),
	}
}

// over returns a workload for each shape.
func over(shapes []shape, tasks int, contenders ...[]contender) (all []workload) {
	for _, s := range shapes {
		all = append(all, workload{name: s.String(), shape: s, tasks: tasks, contenders: slices.Concat(contenders...)})
	}
	return all
}

func named(prefix string, workloads []workload) []workload {
	for i := range workloads {
		workloads[i].name = prefix + " " + workloads[i].name
	}
	return workloads
}

// sized returns a workload for each shape, whose tasks compute for size and for
// about total together.
func sized(shapes []shape, size, total time.Duration, contenders []contender) []workload {
	all := named(size.String(), over(shapes, int(total/(size+time.Microsecond)), contenders))
	for i := range all {
		all[i].size = size
	}
	return all
}

func (p plan) ends() []shape { return []shape{p.few, p.many} }

func (p plan) streams() []shape { return []shape{{1, p.few.workers}, {1, p.many.workers}} }

// oneSubmitter returns a shape for each number of workers, for the calls that have
// one input.
func (p plan) oneSubmitter() (shapes []shape) {
	for _, s := range p.shapes {
		if s.submitters = 1; !slices.Contains(shapes, s) {
			shapes = append(shapes, s)
		}
	}
	return shapes
}

func (p plan) doSection() section {
	sec := section{"do", "empty tasks whose callers wait for them", []target{
		{rows: "alone", rival: baseline, mean: 0.4},
		{rows: "contended", rival: baseline, mean: 1, level: true},
		{rival: libraries, mean: 8},
	}, nil}
	for _, s := range p.shapes {
		name := "contended"
		if s.submitters == 1 {
			name = "alone"
		}
		sec.workloads = append(sec.workloads, named(name, over([]shape{s}, 50_000, calls))...)
	}
	return sec
}

func (p plan) sliceSection() section {
	sec := section{"mapslice", "a slice in one call; skewed items come after 100,000 empty ones",
		[]target{{rows: "empty", rival: libraries, mean: 2}, {rows: "even|skewed", rival: libraries, each: 1, level: true}},
		named("empty", over(p.oneSubmitter(), 1_000_000, sliceMaps(0)))}
	for _, size := range slices.Concat(p.sizes, []time.Duration{10 * slices.Max(p.sizes)}) {
		sec.workloads = slices.Concat(sec.workloads,
			named("even", sized(p.streams(), size, 40*time.Millisecond, sliceMaps(0))),
			named("skewed", sized(p.streams(), size, 40*time.Millisecond, sliceMaps(100_000))))
	}
	return sec
}

func (p plan) coresSection() section {
	return section{"cores", "tasks that compute, beside the same work split evenly among goroutines",
		[]target{{rival: baseline, mean: 0.9}},
		sized(p.streams(), p.sizes[2], 100*time.Millisecond, append(floods(byDefault), recursion, evenSplit))}
}

func (p plan) workSection() section {
	sec := section{"work", "tasks that compute, on each kind of call", []target{
		{rival: libraries, each: 1, level: true},
		{rows: "^Do.* " + p.many.String(), rival: baseline, each: 1, level: true},
	}, nil}
	add := func(shapes []shape, contenders ...[]contender) {
		for _, size := range p.sizes {
			sec.workloads = append(sec.workloads, sized(shapes, size, 16*time.Millisecond, slices.Concat(contenders...))...)
		}
	}
	add(p.ends(), floods(byDefault, p.prioritized(), p.fairLimits()), rivalFloods(libraryPools...))
	add(p.ends(), groups)
	add(p.ends(), calls)
	add(p.streams(), maps)
	add(p.streams()[:1], chanMaps)
	add(p.ends()[:1], futures(p.batch))
	add(p.ends()[1:], observed)
	add(p.ends()[1:], timeLimits)
	add(p.ends()[:1], delays)
	add(p.ends()[:1], controllers(math.MaxInt))
	return sec
}

func (p plan) roomSection() section {
	sec := section{"room", "empty tasks on a small queue, beside a channel of its size", []target{{rival: channels, mean: 1, level: true}}, nil}
	for _, room := range p.rooms {
		small := setup{name: fmt.Sprint("room for ", room), capacity: room}
		sec.workloads = append(sec.workloads, over(p.shapes, 100_000, floods(small), rivalFloods(channelPool(room)))...)
	}
	return sec
}

// strained returns the workloads of a pool under strain. Each call stands beside the
// channel pool, and beside itself with 100 callers on an idle machine.
func (p plan) strained(shapes []shape, tasks int, busy bool) (all []workload) {
	channel := channelPool(p.capacity)
	for _, pair := range [][2]contender{
		{byDefault.maker().flood(), channel.flood()},
		{p.prioritized().maker().flood(), channel.flood()},
		{do, channelCalls(p.capacity)},
	} {
		call, rival := pair[0], pair[1]
		atEase := contender{name: "100 callers", team: baseline, run: func(t *trial) { t.submitters = 100; pair[0].run(t) }}
		call.busy, rival.busy = busy, busy
		all = append(all, over(shapes, tasks, []contender{call, rival, atEase})...)
	}
	return all
}

var underStrain = []target{{rival: baseline, metric: cpu, each: 0.5}, {rival: channels, each: 1, level: true}}

func (p plan) crowdSection() section {
	workloads := p.strained([]shape{{p.crowd, p.few.workers}, {p.crowd, p.many.workers}}, 40*p.crowd, false)
	for i := range workloads {
		workloads[i].maxRounds = 3
	}
	return section{"crowd", "empty tasks from thousands of callers", underStrain, workloads}
}

func (p plan) busySection() section {
	return section{"busy", "empty tasks while another process keeps a core busy; \"100 callers\" has an idle machine", underStrain,
		p.strained(p.ends(), 200_000, true)}
}

// The targets here are the ratios of the first release, which no later one should
// fall below. Goroutine switches and cache misses leave little to gain.
func (p plan) smallSection() section {
	pools, few := append([]maker{byDefault.maker()}, libraryPools...), p.streams()[:1]
	return section{"small", "one task at a time, a pool for every 10 tasks, and 100,000 distinct priorities in the queue",
		[]target{
			{rows: "one at a time", rival: libraries, mean: 0.78, level: true},
			{rows: "short-lived", rival: libraries, mean: 0.44, level: true},
			{rows: "deep heap", rival: libraries, mean: 0.9, level: true},
		},
		slices.Concat(
			named("one at a time", over(few, 30_000, each(pools, maker.oneAtATime))),
			named("short-lived", over(few, 30_000, each(pools, maker.shortLived))),
			named("deep heap", over(few, 100_000, deepHeaps)))}
}

func (p plan) memorySection() section {
	sec := section{"memory", "all tasks are queued, and then run or cancelled; beside the same with a tenth as many",
		[]target{{rows: ", run", metric: bytes, most: 64}, {rival: baseline, each: 0.5}}, nil}
	add := func(name string, tasks int, c contender) {
		tenth := contender{name: "a tenth", team: baseline, run: func(t *trial) {
			t.tasks = max(1, t.tasks/10)
			t.fewest = t.tasks
			c.run(t)
		}}
		sec.workloads = append(sec.workloads, workload{name: name, shape: p.few, tasks: tasks, contenders: []contender{c, tenth}})
	}
	for _, s := range []setup{byDefault, p.prioritized()} {
		s.capacity = math.MaxInt
		add("run", 1_000_000, contender{name: s.name, team: sluice, run: s.queueAll})
	}
	add("cancel", 20_000, contender{name: "Do", team: sluice, run: cancelAll})
	return sec
}
