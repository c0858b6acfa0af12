package txn

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
)

// checkSeesAll fails unless the user may describe every transactional ID. A coordinator leaves the others out of its
// list in silence, so their transactions would look hung, and could be aborted in one partition and commit in the rest.
func checkSeesAll(ctx context.Context, c *client.Client) error {
	ids, err := idsForEachACL(ctx, c)
	if err != nil {
		return fmt.Errorf("cannot tell which transactions hang, because the ACLs cannot be read: %w", err)
	}
	for _, found := range c.Admin.FindTxnCoordinators(ctx, ids...) {
		if errors.Is(found.Err, kerr.TransactionalIDAuthorizationFailed) {
			return errors.New("cannot tell which transactions hang, because that needs Describe on every transactional ID, which you lack")
		}
		err = cmp.Or(err, found.Err)
	}
	if err != nil {
		return fmt.Errorf("cannot tell which transactions hang: %w", err)
	}
	return nil
}

// idsForEachACL returns transactional IDs such that every other one is matched by the same ACLs as one of these. For
// a user who may not read the ACLs, it returns just one that only a wildcard matches.
func idsForEachACL(ctx context.Context, c *client.Client) ([]string, error) {
	request := kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeTransactionalId, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	unused := "~" + rand.Text()
	ids := []string{unused}
	switch err := kerr.ErrorForCode(response.ErrorCode); {
	case errors.Is(err, kerr.SecurityDisabled):
		return nil, nil
	case err != nil && !errors.Is(err, kerr.ClusterAuthorizationFailed):
		return nil, err
	}
	for _, resource := range response.Resources {
		if resource.ResourcePatternType == kmsg.ACLResourcePatternTypePrefixed {
			ids = append(ids, resource.ResourceName+unused)
		} else {
			ids = append(ids, resource.ResourceName)
		}
	}
	return ids, nil
}
