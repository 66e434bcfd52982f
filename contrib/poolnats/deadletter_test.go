package poolnats_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/contrib/poolnats"
	"github.com/sluice/sluice/pool"
)

const deadSubject = "dead" // and its stream

func (r *rig) deadLetters() jetstream.Stream {
	stream, err := r.js.CreateStream(r.Context(), jetstream.StreamConfig{Name: deadSubject})
	require.NoError(r, err)
	return stream
}

func TestDeadLetterIsACopyWithItsCause(t *testing.T) {
	t.Parallel()
	r := newRig(t, jetstream.ConsumerConfig{})
	dead := r.deadLetters()
	largest := make([]byte, r.js.Conn().MaxPayload()-int64(len(streamName))-20)
	r.store(&nats.Msg{Header: nats.Header{"Plan": {"paid"}, jetstream.ExpectedStreamHeader: {streamName}}, Data: []byte("body")})
	r.store(&nats.Msg{Data: largest})
	startFeed(t, r.consumer, newPool(t, pool.Config{}), func(context.Context, jetstream.Msg) error {
		return errors.Join(poolnats.ErrPoison, errors.New("Plan: free"))
	}, poolnats.Config{MaxHeld: 1, DeadLetter: deadSubject, Publisher: r.js, OnError: ignore})
	r.until(r.drained)

	letter, err := dead.GetMsg(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, "body", string(letter.Data))
	assert.Contains(t, letter.Header.Get(jetstream.MsgIDHeader), "jobs.workers.1.")
	letter.Header.Del(jetstream.MsgIDHeader)
	assert.Equal(t, nats.Header{
		"Plan": {"paid"}, "Sluice-Subject": {"jobs"}, "Sluice-Stream": {"jobs"}, "Sluice-Sequence": {"1"},
		"Sluice-Error": {`"poolnats: poison message\nPlan: free"`},
	}, letter.Header)
	letter, err = dead.GetMsg(t.Context(), 2)
	require.NoError(t, err)
	assert.Equal(t, len(largest), len(letter.Data))
}

type fakePublisher struct {
	jetstream.Publisher
	err    error
	copies int
}

func (p *fakePublisher) PublishMsg(context.Context, *nats.Msg, ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	p.copies++
	return &jetstream.PubAck{}, p.err
}

func TestMessageIsTerminatedOnlyOnceItsCopyIsStored(t *testing.T) {
	for name, test := range map[string]struct {
		subject    string
		deliveries uint64
		maxDeliver int
		refusal    error
		copies     int
		answer     string
		says       string
	}{
		"fourth delivery":       {deadSubject, 4, 0, nil, 0, "nak later", "^failed$"},
		"fifth delivery":        {deadSubject, 5, 0, nil, 1, "term", "not be delivered again"},
		"last delivery":         {deadSubject, 2, 2, nil, 1, "term", "not be delivered again"},
		"not stored":            {deadSubject, 5, 0, jetstream.ErrNoStreamResponse, 1, "nak later", `^failed\n.*dead letter to "dead"`},
		"not stored, and last":  {deadSubject, 5, 5, jetstream.ErrNoStreamResponse, 1, "nak", `(?s)again.*dead letter to "dead"`},
		"already a dead letter": {"jobs", 5, 0, nil, 0, "nak later", "its own dead letters"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, publisher := newFake(1), &fakePublisher{err: test.refusal}
				c.deliveries, c.config.MaxDeliver = test.deliveries, test.maxDeliver
				startFeed(t, c, newPool(t, pool.Config{}), fail, poolnats.Config{DeadLetter: test.subject, Publisher: publisher})
				c.after(time.Second, func() {
					assert.Equal(t, test.copies, publisher.copies)
					assert.Equal(t, test.answer, c.answers[0])
					require.Len(t, c.errs, 1)
					assert.Regexp(t, test.says, c.errs[0].Error())
				})
			})
		})
	}
}

func TestBadDeadLetterSettings(t *testing.T) {
	c, p, publisher := newFake(0), newPool(t, pool.Config{}), &fakePublisher{}
	c.config.HeadersOnly = true
	for _, test := range []struct {
		cfg  poolnats.Config
		want string
	}{
		{poolnats.Config{DeadLetter: "dead"}, "set together"},
		{poolnats.Config{Publisher: publisher}, "set together"},
		{poolnats.Config{DeadLetter: "dead.>", Publisher: publisher}, "not a subject"},
		{poolnats.Config{DeadLetter: "dead letters", Publisher: publisher}, "not a subject"},
		{poolnats.Config{DeadLetter: "dead.", Publisher: publisher}, "not a subject"},
		{poolnats.Config{DeadLetter: "dead", Publisher: publisher}, "HeadersOnly"},
	} {
		assert.ErrorContains(t, poolnats.Feed(t.Context(), c, p, succeed, test.cfg), test.want)
	}
}
