package timers_test

import (
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/timers"
)

type expiry struct {
	name string
	at   timers.Time
}

// A clock owns a set. A test holds its lock, except in run.
type clock struct {
	sync.Mutex
	timers.Set[string]
	rings   int
	expired []expiry
	then    func(*timers.Alarm[string]) // follows each expiry, if it is set
}

func withClock(t *testing.T, test func(*testing.T, *clock)) {
	synctest.Test(t, func(t *testing.T) {
		c := new(clock)
		c.Lock()
		c.Start(func() {
			c.Lock()
			defer c.Unlock()
			c.rings++
			c.Expire(func(a *timers.Alarm[string], now timers.Time) {
				if c.expired = append(c.expired, expiry{a.Value, now}); c.then != nil {
					c.then(a)
				}
			})
		})
		test(t, c)
	})
}

func (c *clock) add(name string, when timers.Time) *timers.Alarm[string] {
	a := &timers.Alarm[string]{Value: name}
	c.Add(a, when)
	return a
}

// run lets an hour pass, and returns what has expired so far.
func (c *clock) run() []expiry {
	c.Unlock()
	time.Sleep(time.Hour)
	c.Lock()
	return c.expired
}

func TestAlarmsExpireOnTimeAndTiesInOrder(t *testing.T) {
	withClock(t, func(t *testing.T, c *clock) {
		never := c.add("never", timers.Never)
		c.add("last", 30)
		moved := c.add("moved", 5)
		for _, name := range []string{"a", "b", "c"} {
			c.add(name, 20)
		}
		c.Remove(c.add("removed", 15))
		c.Add(c.add("first", 40), 10)
		c.Add(moved, 20)
		assert.Equal(t, []expiry{{"first", 10}, {"a", 20}, {"b", 20}, {"c", 20}, {"moved", 20}, {"last", 30}}, c.run())
		assert.True(t, never.Listed())
		assert.False(t, moved.Listed())
	})
}

func TestExpiryMayAddAndRemoveAlarms(t *testing.T) {
	withClock(t, func(t *testing.T, c *clock) {
		c.add("again", 10)
		victim := c.add("victim", 10)
		c.add("other", 15)
		c.then = func(a *timers.Alarm[string]) {
			if c.Remove(victim); a.Value == "again" && c.Now() < 30 {
				c.Add(a, c.Now()+10)
			}
		}
		assert.Equal(t, []expiry{{"again", 10}, {"other", 15}, {"again", 20}, {"again", 30}}, c.run())
	})
}

func TestEmptySetDoesNotRingAndCanBeUsedAgain(t *testing.T) {
	withClock(t, func(t *testing.T, c *clock) {
		c.Remove(c.add("removed", 10))
		c.run()
		assert.Zero(t, c.rings)
		when := c.Now() + 10
		c.add("later", when)
		assert.Equal(t, []expiry{{"later", when}}, c.run())
	})
}

func TestTimesNeitherOverflowNorGoBack(t *testing.T) {
	withClock(t, func(t *testing.T, c *clock) {
		c.run()
		now, hour := time.Now(), timers.Time(time.Hour)
		assert.Equal(t, hour, c.Now())
		assert.Equal(t, hour+5, c.At(now.Add(5), now))
		assert.Equal(t, hour, c.At(time.Time{}, now))
		assert.Equal(t, timers.Never, c.At(now.AddDate(1000, 0, 0), now))
		assert.Equal(t, timers.Never, hour.Add(math.MaxInt64))
		assert.Equal(t, hour, hour.Add(math.MinInt64))
	})
}
