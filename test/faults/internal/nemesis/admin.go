package nemesis

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
)

// The faults in this file are admin requests. One that fails still counts as injected, because it may have
// taken effect.

// reassign starts the reassignment of a few partitions, each to three random brokers.
func (n *Nemesis) reassign(ctx context.Context) (string, func() error, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	client := kadm.NewClient(n.client)
	topics, err := client.ListTopicsWithInternal(ctx)
	if err != nil {
		return "", nil, errNotNow
	}
	var moves kadm.AlterPartitionAssignmentsReq
	for _, t := range topics.Sorted() {
		if len(t.Partitions) > 0 && n.random.IntN(2) == 0 {
			to := n.shuffled()
			moves.Assign(t.Topic, int32(n.random.IntN(len(t.Partitions))), []int32{to[0].ID, to[1].ID, to[2].ID})
		}
	}
	answers, err := client.AlterPartitionAssignments(ctx, moves)
	if err == nil {
		err = answers.Error()
	}
	return fmt.Sprint(moves, outcome(err)), nil, nil
}

// elect asks for a preferred leader election of every partition.
func (n *Nemesis) elect(ctx context.Context) (string, func() error, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	_, err := kadm.NewClient(n.client).ElectLeaders(ctx, kadm.ElectPreferredReplica, nil)
	return "preferred leaders" + outcome(err), nil, nil
}

func outcome(err error) string {
	if err != nil {
		return fmt.Sprintf(" (%v)", err)
	}
	return ""
}
