package main

import (
	"context"
	"strconv"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/testutil/testgroup"
)

// shareMemberKey finds a script's share consumer among its values.
type shareMemberKey struct{}

// shareMember is `share-member GROUP TOPIC OFFSET...`, which accepts those records and holds the others, or
// `share-member leave`.
func shareMember(ts *testscript.TestScript, _ bool, args []string) {
	member := ts.Value(shareMemberKey{}).(**kgo.Client)
	if args[0] == "leave" {
		(*member).Close()
		return
	}
	var offsets []int64
	for _, arg := range args[2:] {
		offset, err := strconv.ParseInt(arg, 10, 64)
		ts.Check(err)
		offsets = append(offsets, offset)
	}
	var err error
	*member, err = kgo.NewClient(kgo.SeedBrokers(ts.Getenv(config.BootstrapServerVariable)), kgo.ShareGroup(args[0]), kgo.ConsumeTopics(args[1]))
	ts.Check(err)
	ts.Defer((*member).Close)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	ts.Check(testgroup.Accept(ctx, *member, offsets...))
}

// streamsMember is `streams-member join GROUP TOPIC...` or `streams-member leave GROUP`.
func streamsMember(ts *testscript.TestScript, _ bool, args []string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(ts.Getenv(config.BootstrapServerVariable)))
	ts.Check(err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if args[0] == "join" {
		ts.Check(testgroup.JoinStreams(ctx, client, args[1], args[2:]...))
	} else {
		ts.Check(testgroup.LeaveStreams(ctx, client, args[1]))
	}
}
