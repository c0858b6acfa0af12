package config

import "slices"

var (
	// bindSettings each say where clients are served.
	bindSettings = []*setting{listeners.setting, legacyHost.setting, legacyPort.setting}
	// seedSettings each name the cluster ports of other brokers.
	seedSettings = []*setting{clusterJoin.setting, quorumVoters.setting, quorumBootstrap.setting}
)

// imageYieldsTo lists, for a default of an image, the other settings that it could contradict.
// An image advertises localhost, which suits only a single broker on the image's own listener.
var imageYieldsTo = map[*setting][]*setting{
	listeners.setting:            bindSettings,
	legacyHost.setting:           {listeners.setting},
	advertisedListeners.setting:  slices.Concat(bindSettings, seedSettings, []*setting{legacyAdvertisedHost.setting, legacyAdvertisedPort.setting}),
	legacyAdvertisedHost.setting: slices.Concat(seedSettings, []*setting{listeners.setting, legacyHost.setting, advertisedListeners.setting}),
}

// isChosen says whether the user gives a value for row. An image's default does not count.
func (s *Settings) isChosen(row *setting) bool {
	o, given := s.given(row)
	return given && o.depth < fromImage
}

// dropContradictedImageDefaults removes each default of the image for which the user gives a related setting.
func (s *Settings) dropContradictedImageDefaults() {
	for row, related := range imageYieldsTo {
		if slices.ContainsFunc(related, s.isChosen) {
			delete(s.layers[fromImage].values, row.key())
		}
	}
}
