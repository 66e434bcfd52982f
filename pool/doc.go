// Package pool runs tasks on a limited number of workers, in the order that a
// queue of your choice decides.
//
// [New] makes a pool from a [Config], which names the queue and the policy for
// when it is full. There are five ways to hand it work, and all share that queue
// and policy:
//
//   - [Pool.Submit] and [Pool.TrySubmit] run a task in the background.
//   - [Pool.Do] waits for a turn and then for the task.
//   - [Async] returns a [Future] for the task's result.
//   - A [Group] runs tasks that succeed or fail together.
//   - [Map] streams a sequence through the pool, in order.
//
// A refused task never runs. An accepted task runs exactly once, or is dropped
// unstarted with a reason. A panic in a task becomes a [*PanicError].
//
// # Nesting
//
// A task may use its own pool, if it passes on the context that it was given or
// one derived from it. Such a call is nested. A nested submit never waits for
// room, and a nested wait lends the task's slot to the tasks that it waits for,
// so recursion finishes even on one worker. A goroutine that runs beside its task
// or outlives it should use [Detach].
package pool
