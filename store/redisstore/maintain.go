package redisstore

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/scupper-go/scupper"
)

// pollInterval is how soon a switch put elsewhere is seen. It also keeps a
// flapping server from filling the log.
const pollInterval = 500 * time.Millisecond

// maintain does the store's background work until ctx ends.
func (s *Store) maintain(ctx context.Context) {
	defer close(s.stopped)
	defer s.pipe.Close()
	defer s.leaveGroups()

	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	s.poll(ctx)
	down := false
	for {
		mayRecover := false
		select {
		case <-ctx.Done():
			return
		case <-s.pipe.Failed():
		case <-s.fleet.joined:
			s.beat(ctx)
		case <-ticker.C:
			s.poll(ctx)
			s.beat(ctx)
			mayRecover = true
		}
		if err := s.pipe.Outage(); err != nil && !down || err == nil && down && mayRecover {
			down = !down
			s.announce(err)
		}
	}
}

// poll learns what other replicas have changed, and how full the servers are.
func (s *Store) poll(ctx context.Context) {
	s.evictor.poll()
	s.syncSwitches(ctx)
	s.syncBlocks(ctx)
}

// announce reports the start of an outage or, if cause is nil, its end.
func (s *Store) announce(cause error) {
	logger := cmp.Or(s.config.Logger, slog.Default())
	event := scupper.Event{Kind: scupper.EventStateChanged, From: scupper.StateNormal, To: scupper.StateOutage, Err: cause}
	if cause != nil {
		logger.Error("scupper: Redis is failing; guards follow their outage policy", "store", s.base.Name, "error", cause)
	} else {
		logger.Info("scupper: Redis works again", "store", s.base.Name)
		event.From, event.To = event.To, event.From
	}
	s.base.Emit(event)
}
