package api

import (
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/subject"
	"github.com/ikada-io/ikada/internal/version"
)

// identifyByCertificate names a connection after its certificate's subject. If that has several spellings, the others
// become further principals, so that an ACL or a super user goes on matching whichever one it was written with.
func (c *connection) identifyByCertificate(certificate *x509.Certificate) error {
	spellings, err := subject.Spell(certificate.RawSubject)
	if err != nil {
		return err
	}
	principals := principalsOf(spellings, c.sasl.Mapping, c.access.image().Cluster().Level)
	if principals == nil {
		return fmt.Errorf("ssl.principal.mapping.rules gives no name for the certificate of %q", clip(spellings.Java))
	}
	c.Principal, c.Groups = principals[0], slices.Sorted(slices.Values(principals[1:]))
	return nil
}

// principalsOf maps each spelling of a subject. The first result is the name in quotas and in the log.
func principalsOf(spellings subject.Spellings, mapping config.Mapping, level int32) (principals []string) {
	preferred := []string{spellings.Java, spellings.Java17, spellings.Former}
	if spellings.Misleading {
		preferred = []string{spellings.Java, spellings.Former}
	}
	if level < version.LevelJavaSubjects {
		preferred = slices.Insert(preferred, 0, spellings.Former)
	}
	for _, spelling := range slices.Compact(preferred) {
		if name, mapped := mapping.Apply(spelling); mapped && !slices.Contains(principals, auth.Principal(name)) {
			principals = append(principals, auth.Principal(name))
		}
	}
	if name, mapped := mapping.Apply(spellings.Java17); mapped && spellings.Misleading && principals != nil {
		principals = append(principals, auth.OnlyForDenials(auth.Principal(name)))
	}
	return principals
}
