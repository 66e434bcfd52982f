package fair

import (
	"math"
	"time"

	"golang.org/x/time/rate"
)

// never is a wait that no program outlives, and that can be added to a time.
const never = time.Duration(math.MaxInt64 / 2)

// A bucket is a [rate.Limiter] that tells when it will have tokens, without
// reserving any: the item that waits for them may yet be cancelled.
type bucket struct {
	limiter     rate.Limiter
	rate, burst float64
	taken       time.Duration // the time of the latest Take
	left        float64       // the tokens just after it
}

func (b *bucket) Reset(perSecond float64, burst int) {
	burst = max(1, burst)
	b.limiter = *rate.NewLimiter(rate.Limit(perSecond), burst)
	b.rate, b.burst, b.taken, b.left = perSecond, float64(burst), 0, float64(burst)
}

// Take reserves, where AllowN could refuse over a rounding error in Holds. The
// limiter carries such an error over as a debt.
func (b *bucket) Take(now time.Duration) {
	t := time.Unix(0, int64(now))
	b.limiter.ReserveN(t, 1)
	b.taken, b.left = now, b.limiter.TokensAt(t)
}

func (b *bucket) Holds(n int) time.Duration { return b.reaches(float64(n)) }

func (b *bucket) Full() time.Duration { return b.reaches(b.burst) }

func (b *bucket) reaches(tokens float64) time.Duration {
	switch {
	case tokens <= b.left:
		return b.taken
	case tokens > b.burst:
		return never
	}
	wait := math.Round((tokens - b.left) / b.rate * float64(time.Second))
	return b.taken + time.Duration(min(wait, float64(never)))
}
