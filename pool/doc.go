// Package pool runs tasks on a limited number of workers, in the order that a
// queue of your choice decides.
//
// [New] makes a pool from a [Config], which names the queue and the policy for
// when it is full. All the ways to hand it work share that queue and policy:
//
//   - [Pool.Submit] and [Pool.TrySubmit] run a task in the background.
//   - [Pool.Do] waits for a turn, and then calls the task.
//   - [Async] returns a [Future] for the task's result.
//   - A [Group] runs tasks that succeed or fail together.
//   - [MapSlice] is a parallel loop. [Map] and [MapChan] stream their results.
//
// An [Option] gives a task a priority, a key, a time to start, or retries.
//
// A refused task never runs. An accepted task runs, or is dropped with a reason. A
// panic in a task becomes a [*PanicError].
//
// # Nesting
//
// A task may use its own pool, if it passes on the context that it was given or one
// derived from it. While it waits for another task it passes its slot on, so
// recursion finishes even on one worker, and keeps many busy.
package pool
