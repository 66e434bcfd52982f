package recipes

import "github.com/sluice/sluice/policy"

// Triage lets urgent tasks evict, and up to 100 other submitters wait.
func Triage(o policy.Overflow) policy.Action {
	switch {
	case o.Priority > 0:
		return policy.Evict
	case o.Blocked < 100:
		return policy.Block
	}
	return policy.Reject
}
