package membership

import (
	"maps"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/peer"
)

// newGuard applies the settings' admission to the cluster port. The members are the nodes that
// the saved address book has at the start.
func newGuard(settings config.Node, book *peer.Book) (peer.Guard, error) {
	if settings.Admission == config.AdmitNobody {
		return peer.NewClosedGuard()
	}
	guard, err := peer.NewGuard(settings.SecretFile, settings.Admission == config.AdmitAnyNode)
	if settings.Admission == config.AdmitMembers {
		guard = guard.LenientOnlyTo(maps.Keys(book.Addresses()))
	}
	return guard, err
}
