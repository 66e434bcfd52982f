package policy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/policy"
)

func TestActionHasANameAndAnswersWithItself(t *testing.T) {
	for action, name := range map[policy.Action]string{
		policy.Block:      "Block",
		policy.Reject:     "Reject",
		policy.CallerRuns: "CallerRuns",
		policy.Evict:      "Evict",
		policy.Block - 1:  "Action(-1)",
		policy.Evict + 1:  "Action(4)",
	} {
		assert.Equal(t, name, action.String())
		assert.Equal(t, action, policy.Policy(action).Decide(policy.Overflow{Priority: 1, Queued: 2}))
	}
}

func TestFuncGetsTheOverflowAndGivesTheAnswer(t *testing.T) {
	overflow := policy.Overflow{Priority: -1, Key: "tenant", Queued: 2, Blocked: 3}
	var custom policy.Policy = policy.Func(func(o policy.Overflow) policy.Action {
		assert.Equal(t, overflow, o)
		return policy.Evict
	})
	assert.Equal(t, policy.Evict, custom.Decide(overflow))
}
