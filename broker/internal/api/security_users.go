package api

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/scram"
	"github.com/ikada-io/ikada/metadata"
)

// describeUsers lists users' SCRAM mechanisms and iteration counts (KIP-554). An empty request means all
// users.
func (h *securityHandler) describeUsers(_ context.Context, c *caller, request *kmsg.DescribeUserSCRAMCredentialsRequest) *kmsg.DescribeUserSCRAMCredentialsResponse {
	denied, image := c.authorize(opDescribe, auth.Cluster), h.image()
	response := &kmsg.DescribeUserSCRAMCredentialsResponse{ErrorCode: kafkaerr.Code(denied), ErrorMessage: kafkaerr.Message(denied)}
	if len(request.Users) == 0 && denied == nil {
		for user := range image.Users() {
			request.Users = append(request.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: user.Name})
		}
	}
	for requested, repeated := range distinct(request.Users, func(u kmsg.DescribeUserSCRAMCredentialsRequestUser) string { return u.Name }) {
		result, err := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: requested.Name}, denied
		switch user := image.User(requested.Name); {
		case denied != nil:
		case repeated:
			err = kafkaerr.New(kerr.DuplicateResource, "the request names this user more than once")
		case user == nil:
			err = kafkaerr.New(kerr.ResourceNotFound, "user %.300q does not exist", requested.Name)
		default:
			for _, credential := range user.Credentials {
				result.CredentialInfos = append(result.CredentialInfos,
					kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: int8(credential.Mechanism), Iterations: credential.Iterations})
			}
		}
		result.ErrorCode, result.ErrorMessage = kafkaerr.Code(err), kafkaerr.Message(err)
		response.Results = append(response.Results, result)
	}
	return response
}

// userEdit gathers one request's changes to one user, and the first thing that is wrong with them.
type userEdit struct {
	decide.UserChange
	err error
}

// alterUsers sets and deletes SCRAM credentials (KIP-554). Each user's changes succeed or fail together.
func (h *securityHandler) alterUsers(ctx context.Context, c *caller, request *kmsg.AlterUserSCRAMCredentialsRequest) *kmsg.AlterUserSCRAMCredentialsResponse {
	response, denied := kmsg.NewPtrAlterUserSCRAMCredentialsResponse(), c.authorize(opAlter, auth.Cluster)
	answer := func(user string, err error) {
		response.Results = append(response.Results,
			kmsg.AlterUserSCRAMCredentialsResponseResult{User: user, ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)})
	}
	var changes []decide.UserChange
	for _, edit := range userEdits(request) {
		if err := cmp.Or(denied, edit.err); err != nil {
			answer(edit.Name, err)
		} else {
			changes = append(changes, edit.UserChange)
		}
	}
	if len(changes) == 0 {
		return response
	}
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	defer c.spareSession()()
	itemErrors, failure := h.controller.AlterUsers(ctx, changes)
	for i, change := range changes {
		answer(change.Name, c.warnIfOverLimit(itemError(itemErrors, failure, i)))
	}
	return response
}

// userEdits groups a request's deletions and upsertions by user.
func userEdits(request *kmsg.AlterUserSCRAMCredentialsRequest) (edits []*userEdit) {
	byName := map[string]*userEdit{}
	// begin checks one change, and returns its user's edit, or nil if any of that user's changes is invalid.
	begin := func(name string, id metadata.Mechanism) (*userEdit, scram.Mechanism) {
		e := byName[name]
		if e == nil {
			e = &userEdit{UserChange: decide.UserChange{Name: name}}
			byName[name], edits = e, append(edits, e)
		}
		mechanism, known := scram.Find(int8(id))
		switch {
		case e.err != nil:
		case name == "" || len(name) > auth.MaxNameBytes:
			e.err = kafkaerr.New(kerr.UnacceptableCredential, "a user's name has 1 to %d bytes", auth.MaxNameBytes)
		case auth.Principal(name) == auth.Anonymous || name == metadata.Wildcard:
			e.err = kafkaerr.New(kerr.UnacceptableCredential, "the name %s has a meaning of its own in ACLs", name)
		case !known:
			e.err = kafkaerr.New(kerr.UnsupportedSaslMechanism, "there is no SCRAM mechanism %d", id)
		case slices.Contains(e.Remove, id) || slices.ContainsFunc(e.Set, func(c metadata.Credential) bool { return c.Mechanism == id }):
			e.err = kafkaerr.New(kerr.DuplicateResource, "the request changes this user's %s more than once", mechanism.Name)
		default:
			return e, mechanism
		}
		return nil, mechanism
	}
	for _, deletion := range request.Deletions {
		if e, mechanism := begin(deletion.Name, metadata.Mechanism(deletion.Mechanism)); e != nil {
			e.Remove = append(e.Remove, metadata.Mechanism(mechanism.ID))
		}
	}
	for _, u := range request.Upsertions {
		if e, mechanism := begin(u.Name, metadata.Mechanism(u.Mechanism)); e != nil {
			e.Set, e.err = append(e.Set, auth.NewCredential(mechanism, u.SaltedPassword, bytes.Clone(u.Salt), u.Iterations)), checkCredential(mechanism, u)
		}
	}
	return edits
}

func checkCredential(mechanism scram.Mechanism, u kmsg.AlterUserSCRAMCredentialsRequestUpsertion) error {
	const maxSaltBytes = 1024
	switch {
	case u.Iterations < scram.MinIterations || u.Iterations > scram.MaxIterations:
		return kafkaerr.New(kerr.UnacceptableCredential, "the iterations must be from %d to %d", scram.MinIterations, scram.MaxIterations)
	case len(u.Salt) == 0 || len(u.Salt) > maxSaltBytes || len(u.SaltedPassword) != mechanism.KeyBytes():
		return kafkaerr.New(kerr.UnacceptableCredential, "the salt has 1 to %d bytes, and the salted password %d", maxSaltBytes, mechanism.KeyBytes())
	}
	return nil
}
