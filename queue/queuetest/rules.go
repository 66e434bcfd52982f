package queuetest

// A rule is one sentence of the contract, as a failure quotes it.
type rule string

const (
	ruleNew     rule = "New returns a new, empty queue"
	ruleAccept  rule = "Push accepts an item if there is room"
	ruleRefuse  rule = "a Push that returns false changes nothing"
	ruleLose    rule = "no accepted item is lost"
	ruleRepeat  rule = "no item leaves twice"
	ruleInvent  rule = "only items that were pushed come out"
	ruleLen     rule = "Len is the number of items stored"
	ruleOrder   rule = "Pop follows the expected order"
	ruleRelease rule = "the queue keeps no reference to an item that has left"
	ruleEvict   rule = "Evict removes the victim that it returns, and changes nothing else"
	ruleRemove  rule = "RemoveFunc removes exactly the stored items that match"
	ruleShed    rule = "Shed removes the item that it returns, and no other"
	ruleFinish  rule = "once every popped item is finished, Pop succeeds unless the queue is empty"
	ruleBoth    rule = "a queue with Finish has RemoveFunc too, or it is no Finisher"
)
