package poolnats

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/pool"
)

// A delivery is one message, from its arrival to the answer that the server gets.
type delivery struct {
	msg   jetstream.Msg
	entry *list.Element // in the ledger
	kept  bool          // through a stall, as this is its last delivery

	// ctx governs the task. Each has its own, so that a stop can take back the
	// tasks that wait and leave those that run alone.
	ctx    context.Context
	cancel context.CancelFunc

	stage   atomic.Int32
	settled atomic.Bool
	aborted bool // while the handler ran

	offering sync.Mutex // held while future is being set
	future   *pool.Future[struct{}]

	// sending keeps a sign of life from landing after a hand-back, where it would
	// replace the delay with a whole AckWait.
	sending sync.Mutex
}

// A delivery leaves waiting at most once, so a start and a stop cannot both win.
const (
	waiting int32 = iota
	started
	withdrawn
)

func newDelivery(values context.Context, msg jetstream.Msg) *delivery {
	d := &delivery{msg: msg}
	d.ctx, d.cancel = context.WithCancel(values)
	return d
}

func (d *delivery) start() bool {
	return d.stage.CompareAndSwap(waiting, started) || d.stage.Load() == started
}

// collect waits for the task's future, or the pool would log a panic that OnError has
// had already.
func (d *delivery) collect() {
	d.offering.Lock()
	defer d.offering.Unlock()
	if d.future != nil {
		_, _ = d.future.Wait(context.Background())
	}
}

// withdraw takes the task back if it has not started. A caller that gets true must
// hand the message back.
func (d *delivery) withdraw() bool {
	if !d.stage.CompareAndSwap(waiting, withdrawn) {
		return false
	}
	d.cancel()
	return true
}

// send tells the server something about the message, unless it has its answer.
func (d *delivery) send(word func(jetstream.Msg) error) error {
	d.sending.Lock()
	defer d.sending.Unlock()
	if err := word(d.msg); !errors.Is(err, jetstream.ErrMsgAlreadyAckd) {
		return err
	}
	return nil
}

// count returns how often the server has delivered the message.
func (d *delivery) count() uint64 { return d.metadata().NumDelivered }

func (d *delivery) metadata() *jetstream.MsgMetadata {
	meta, err := d.msg.Metadata()
	if err != nil {
		return &jetstream.MsgMetadata{NumDelivered: 1} // Fetch has reported it
	}
	return meta
}
