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
	ruleFinish  rule = "once every popped item is finished, Pop succeeds unless the queue is empty or names a time"
	ruleBoth    rule = "a queue with Finish has RemoveFunc too, or it is no Finisher"

	ruleTerms   rule = "Ordered implies Limited and Capped, and Queued is not negative"
	ruleFree    rule = "an item is held back, or holds others back, only as its Terms say"
	ruleOrdered rule = "a key's Ordered items run one at a time, in order of arrival"
	ruleQueued  rule = "Push stores no more items of a key than Terms.Queued"
	ruleDue     rule = "Due is the earliest time at which Pop may succeed"
	ruleStart   rule = "Start stores nothing and removes nothing"
	ruleRequeue rule = "Requeue stores the item again"
	ruleDiscard rule = "cancelled is asked about stored items, and one that is cancelled is discarded"
	ruleCancel  rule = "a cancelled item uses no limit, and keeps no other from starting or being stored"
	ruleOffer   rule = "an item that PopIf declines stays stored, and is next"
	ruleKey     rule = "an item's key does not change"
	ruleOwn     rule = "the victim of EvictOwn has the key of the newcomer"
)
