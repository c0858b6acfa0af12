package membership

import (
	"maps"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/vfs"
)

// newGuard applies the settings' admission to the cluster port. The members are the nodes that
// the saved address book has at the start.
func newGuard(files vfs.FS, settings config.Node, book *peer.AddressBook) (peer.Authenticator, error) {
	if settings.Admission == config.AdmitNobody {
		return peer.NewClosedAuthenticator()
	}
	guard, err := peer.NewAuthenticator(files, settings.SecretFile, settings.Admission == config.AdmitAnyNode)
	if settings.Admission == config.AdmitMembers {
		guard = guard.AllowPlaintextFrom(maps.Keys(book.Addresses()))
	}
	return guard, err
}
