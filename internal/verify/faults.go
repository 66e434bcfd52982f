package main

// A fault is a realistic mistake, with the test that catches it whatever the timing.
type fault struct {
	name string
	test test
	edit edit
}

type test struct {
	suite
	name string
}

// A suite is the tests of one package under some build tags.
type suite struct{ dir, tags string }

func inPool(name string) test   { return test{suite{"./pool", ""}, name} }
func explored(name string) test { return test{suite{"./internal/verify/sched", "interleave"}, name} }

// An edit replaces text that occurs once in a file. In the new text, PLANTED is true
// while its fault is being tried. Otherwise the code must do what it did.
type edit struct{ file, old, new string }

// omit leaves a statement out.
func omit(file, statement string) edit {
	return edit{file, statement, "if !PLANTED { " + statement + " }"}
}

// never makes a condition false, and always makes it true.
func never(file, condition string) edit {
	return edit{file, condition, "(!PLANTED && (" + condition + "))"}
}

func always(file, condition string) edit {
	return edit{file, condition, "(PLANTED || " + condition + ")"}
}

var faults = []fault{
	// The slot rule.
	{"a task may have two heirs", inPool("TestOnlyOneWaiterIsHeir"),
		edit{"pool/wait.go", "&& j.heir == nil &&", "&& (PLANTED || j.heir == nil) &&"}},
	{"a waiter keeps its slot while its task runs", inPool("TestWaitForARunningTaskPassesTheSlotToTheQueue"),
		never("pool/wait.go", "running != nil")},
	{"a wait that ends early stays an heir", explored("TestAnHeirRacesWithTheEndOfItsWait"),
		edit{"pool/slot.go", "pa.heirOf.heir, pa.heirOf = nil, nil", "if !PLANTED { pa.heirOf.heir = nil }; pa.heirOf = nil"}},
	{"a wait that ends early goes on without a slot", inPool("TestWaitThatEndsEarlyGetsTheNextFreeSlot"),
		edit{"pool/waiter.go", "if w.parent != nil {", "if w.parent != nil && !(PLANTED && answer != nil) {"}},
	{"a task that ends frees the slot that it has lent", explored("TestASideGoroutinesDoRacesWithItsTasksEnd"),
		always("pool/parent.go", "!pa.away")},
	{"a slot that comes back is not offered to a task's other goroutines", inPool("TestGoroutinesOfOneTaskShareItsSlot"),
		omit("pool/slot.go", "p.wake(next, nil)")},
	{"a paused pool lends slots", inPool("TestPausedPoolLendsNoSlot"),
		edit{"pool/wait.go", "next != nil && !p.paused", "next != nil && (PLANTED || !p.paused)"}},
	{"a caller-runs task leaves a slot behind", inPool("TestCallerRunsLeavesNoSlotBehind"),
		omit("pool/run.go", "p.free--")},

	// Marks.
	{"a mark outlives its task", inPool("TestEndedTasksContextBlocksLikeAnOutsider"),
		omit("pool/run.go", "r.runner.Next()")},
	{"a mark outlives its task in a calm pool", inPool("TestMarkEndsWhenItsWorkerGoesStraightToTheNextTask"),
		omit("pool/calm.go", "r.runner.Next()")},
	{"a task that another pool only submitted is nested", inPool("TestTaskSubmittedToAnotherPoolMayWaitForItsSubmittersPool"),
		never("internal/taskctx/taskctx.go", "!governed")},
	{"a child that uses its parent's context has no slot to lend", inPool("TestMemberMayUseItsParentsContext"),
		always("pool/caller.go", "tasks == 0")},

	// Lines and shares.
	{"a newcomer passes the line", inPool("TestNewcomerDoesNotPassTheLineIntoRoomThatOnlyItFits"),
		never("pool/submit.go", "p.lines.tickets > 0 && !p.leads(t)")},
	{"the line ignores priority", inPool("TestBlockedSubmittersEnterByPriorityThenArrival"),
		edit{"internal/waitline/waitline.go", "priority = l.limit(priority)", "if priority = l.limit(priority); PLANTED { priority = 0 }"}},
	{"a key's nested tasks are reordered by priority", inPool("TestNothingOvertakesAnAcceptedNestedTaskOnAFinisher"),
		edit{"pool/line.go", "k.firm = ", "k.firm = !PLANTED && "}},
	{"one key may take all the room", inPool("TestNoKeyTakesAllTheRoom"),
		edit{"pool/room.go", "if !apart {\n\t\treturn room > 0", "if !apart || PLANTED {\n\t\treturn room > 0"}},
	{"a key's line is not told that it has fewer tasks", inPool("TestCancelLetsInASubmitterWhoseKeyWasAtItsBound"),
		omit("pool/room.go", "p.reopen(a)")},
	{"a producer is never held", inPool("TestProducerFeelsBackPressure"),
		omit("pool/submit.go", "p.holdProducer(r)")},
	{"a waiter that gives up overrules its waker", explored("TestABlockedSubmitterGivesUpAsItIsAdmitted"),
		edit{"pool/waiter.go", "p.wake(w, errGaveUp)", "if p.wake(w, errGaveUp); PLANTED { w.answer = errGaveUp }"}},

	// Retries.
	{"a retry gives up its serial key", inPool("TestRetryKeepsItsSerialKey"),
		always("pool/retry.go", "j.counted == nil")},
	{"a dropped retry keeps its serial key", inPool("TestDroppedRetryFreesItsSerialKey"),
		omit("pool/drop.go", "p.release(d.task, nil)")},
	{"a panic is retried", inPool("TestSuccessOrPanicIsNotRetried"),
		edit{"pool/run.go", "mayHaveRun(r.err); returned", "mayHaveRun(r.err); returned || PLANTED"}},
	{"delayed tasks never hold newcomers back", inPool("TestStormOfRetriesHoldsSubmittersBack"),
		never("pool/room.go", "p.inert() > p.capacity")},

	// Unique.
	{"a task that has started can still be replaced", inPool("TestKeyThatChangesWhileItRunsIsRunOnceMore"),
		omit("pool/job.go", "p.unique.remove(j)")},
	{"a replacement waits in line", inPool("TestUniqueNeedsNoRoomAndPassesTheBlocked"),
		never("pool/line.go", "p.unique.find(t.job()) != nil")},
	{"a retry replaces the newer task", inPool("TestRetryGivesWayToANewerTask"),
		never("pool/retry.go", "newer != nil")},

	// Stopping.
	{"Stop starts the tasks that are submitted meanwhile", inPool("TestStopStartsOnlyWhatRunningTasksWaitFor"),
		never("pool/dispatch.go", "p.state >= stopping")},
	{"Stop drops a child that is not yet waited for", explored("TestStopRacesWithANestedWait"),
		never("pool/close.go", "j.parent != nil && !j.parent.ended")},
	{"Stop cancels a group's running members", inPool("TestStopFailsAGroupWithoutCancellingItsRunningMembers"),
		always("pool/group.go", "r.pool.state != stopping")},
	{"Shutdown strands blocked submitters", inPool("TestStoppingReleasesBlockedSubmitters"),
		omit("pool/lifecycle.go", "p.wakeAll(&p.lines.blocked, p.ending.refusal)")},
	{"Wait does not wait for the hooks of dropped tasks", inPool("TestWaitAndShutdownOutlastTheHooks"),
		edit{"pool/lifecycle.go", "p.running+p.queued()+p.reports.pending == 0", "p.running+p.queued() == 0 && (PLANTED || p.reports.pending == 0)"}},

	// Groups and maps.
	{"a group admits one too many", inPool("TestLimitCountsUnfinishedMembers"),
		edit{"pool/limit.go", "c.pending-c.line.Len() > c.limit", "c.pending-c.line.Len() > c.limit && !(PLANTED && c.pending-c.line.Len() == c.limit+1)"}},
	{"a raised limit lets nobody in", inPool("TestSetLimitAppliesAtOnceAndInterruptsNothing"),
		omit("pool/group.go", "p.applyLimit(&r.cohort)")},
	{"a cancellation hides a member's failure", inPool("TestCancellationNeverHidesAMembersFailure"),
		never("pool/group.go", "!panicked && r.ctx.Err() != nil")},
	{"a map that is left does not wait for its items", inPool("TestLeavingAMapCancelsTheRestAndWaits"),
		omit("pool/stream.go", "p.awaitMembers(&s.cohort)")},
	{"a batch that is cut short loses its items", inPool("TestMapSliceSpreadsSlowItemsAmongTinyOnes"),
		omit("pool/mapslice.go", "l.giveBack(span{next, s.to})")},

	// The inbox and the calm paths.
	{"the inbox opens while the pool drains", inPool("TestNestedStreamLetsNoOutsiderIntoADrainingPool"),
		never("pool/inbox.go", "p.state != open")},
	{"the inbox is given room twice", inPool("TestStreamHasExactRoom"),
		edit{"internal/lane/lane.go", "open := room > 0", "if PLANTED { l.room = room }; open := room > 0"}},
	{"the last worker sleeps with the inbox open", explored("TestNoTaskStaysInTheInbox"),
		omit("pool/worker.go", "p.collect(0)")},
	{"tasks that slip into the inbox as it shuts get no worker", explored("TestNoTaskStaysInTheInbox"),
		edit{"pool/worker.go", "if p.dispatch(); p.ready.Len() == 0 {", "if !PLANTED { p.dispatch() }; if p.ready.Len() == 0 {"}},
	{"a group's failure overlooks its members in the inbox", inPool("TestFailureDropsAMemberThatHasJustStreamedIn"),
		never("pool/cohort.go", "p.lane.IsOpen()")},
	{"the inbox takes the members of any group", inPool("TestMemberBehindAnotherGroupsStreamStaysInItsOwnGroup"),
		always("internal/lane/lane.go", "guest == l.guest")},
	{"the lane runs after negative priorities", inPool("TestPlainTasksMixWithEveryOtherKind"),
		never("pool/dispatch.go", "p.negative && p.backlog.Len() > 0")},
	{"a paused pool is calm", inPool("TestPauseStopsAStream"),
		always("pool/calm.go", "!p.paused")},
	{"a pool that has been cut is calm", inPool("TestWorkerAboveALoweredLimitTakesNoNextTask"),
		always("pool/calm.go", "p.free >= 0")},
	{"a calm worker passes a task that needs a slot to go on", inPool("TestTaskWhoseWaitHasEndedGoesBeforeTheNextPlainTask"),
		edit{"pool/calm.go", "|p.resumers.Len()|len(p.reports.overdue) == 0", "|len(p.reports.overdue) == 0 && (PLANTED || p.resumers.Len() == 0)"}},
	{"a calm worker counts a failure as a success", inPool("TestFailureCountsThoughAPlainTaskFollows"),
		never("pool/calm.go", "r.err != nil")},
	{"a calm worker ends a group's last member in silence", inPool("TestLastMemberEndsWaitThoughAPlainTaskFollows"),
		never("pool/calm.go", "c.pending == 1")},

	// Timers.
	{"an earlier alarm does not move the timer", inPool("TestDelayedTasksStartInTheOrderOfTheirTimes"),
		edit{"internal/timers/timers.go", "when >= s.armed", "when >= s.armed || PLANTED && s.armed != Never"}},
	{"an alarm outlives its task's wait", inPool("TestExpiryTimerDoesNotKeepAFinishedTask"),
		omit("pool/job.go", "p.timers.Remove(&j.plan.alarm)")},
	{"a task is not checked again as it starts", explored("TestADoIsGivenItsSlotAsItIsCancelled"),
		edit{"pool/run.go", "p.obstacle(j); err != nil", "p.obstacle(j); err != nil && !PLANTED"}},
	{"no alarm is set for a rate", inPool("TestTaskThatARateHoldsBackHoldsNoWorker"),
		omit("pool/dispatch.go", "p.awaitQueue()")},
}
