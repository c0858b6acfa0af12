package config

import (
	"errors"
	"fmt"
	"time"
)

// checkAgreement refuses values that are valid alone and contradict each other.
func (s *Settings) checkAgreement() error {
	var errs []error
	pairs := [][2]Key[time.Duration]{
		{BrokerHeartbeatInterval, BrokerSessionTimeout},
		{ReplicaFetchWaitMax, ReplicaLagTimeMax},
		{GroupMinSessionTimeout, GroupMaxSessionTimeout},
	}
	for _, keys := range memberships {
		pairs = append(pairs, [2]Key[time.Duration]{keys.heartbeatInterval, keys.sessionTimeout})
	}
	for _, row := range table {
		if row.least != nil && row.most != nil && s.crossedBound(row, s.values[row.least.index]) != nil {
			errs = append(errs, s.outOfOrder(row.least, row.most))
		}
	}
	for _, ordered := range pairs {
		if ordered[0].Get(s) > ordered[1].Get(s) {
			errs = append(errs, s.outOfOrder(ordered[0].setting, ordered[1].setting))
		}
	}
	if minCompactionLag.Get(s) > maxCompactionLag.Get(s) {
		errs = append(errs, s.outOfOrder(minCompactionLag.setting, maxCompactionLag.setting))
	}
	if !s.admitsClients() {
		errs = append(errs, fmt.Errorf("%s would keep every client out; give some address a limit above 0 in %s",
			s.cite(maxConnectionsPerIP.setting), maxConnectionsOverrides.key()))
	}
	strongest, _ := s.given(brokerID.setting)
	for o := range s.occurrences(brokerID.setting) {
		if l := s.layers[o.depth]; o.depth == strongest.depth && o.value != strongest.value {
			errs = append(errs, fmt.Errorf("%s and %s must be equal", l.cite(strongest.name.key), l.cite(o.name.key)))
		}
	}
	return errors.Join(errs...)
}

func (s *Settings) outOfOrder(smaller, larger *setting) error {
	return fmt.Errorf("%s must not be above %s", s.cite(smaller), s.cite(larger))
}
