package access

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
)

// jaasWarning names those of the users who have a password in a listener's JAAS setting, which no command changes.
// Call it before a change, since that may end the caller's own login. It is nil if the broker does not say.
func jaasWarning(ctx context.Context, c *client.Client, names ...string) error {
	listeners, _ := c.Ikada.JAASUsers(ctx)
	var warnings []error
	for _, name := range names {
		for _, listener := range listeners[name] {
			warnings = append(warnings, fmt.Errorf("%q is a JAAS user of the listener %s, and that password still works with PLAIN; to change or remove it, "+
				"edit listener.name.%s.plain.sasl.jaas.config on every broker and restart them", name, listener, strings.ToLower(listener)))
		}
	}
	return errors.Join(warnings...)
}
