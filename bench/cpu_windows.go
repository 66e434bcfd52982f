package main

import (
	"syscall"
	"time"
)

// cpuTime returns the user and system time that the process has used.
func cpuTime() time.Duration {
	process, err := syscall.GetCurrentProcess()
	check(err)
	var creation, exit, kernel, user syscall.Filetime
	check(syscall.GetProcessTimes(process, &creation, &exit, &kernel, &user))
	ticks := func(t syscall.Filetime) time.Duration {
		return time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)
	}
	return (ticks(kernel) + ticks(user)) * 100
}
