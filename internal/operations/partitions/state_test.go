package partitions

import (
	"fmt"
	"testing"

	"github.com/ikada-io/ikada/internal/admin"
)

func listOne(p admin.Partition, doubts admin.Doubts) Partition {
	return listingOf(admin.Partitions{Doubts: doubts, Topics: []admin.TopicPartitions{{Name: "t", Partitions: []admin.Partition{p}}}}).Partitions[0]
}

func TestEachPartitionHasItsConditionsAndEachReplicaItsRole(t *testing.T) {
	type ids = []int32
	three := ids{1, 2, 3}
	for name, c := range map[string]struct {
		partition admin.Partition
		doubts    admin.Doubts
		want      string
	}{
		"all is well":    {partition: admin.Partition{Leader: 1, Replicas: three, ISR: three}, want: "[healthy] [leader in-sync in-sync]"},
		"another leads":  {partition: admin.Partition{Leader: 2, Replicas: three, ISR: three}, want: "[not-preferred] [in-sync leader in-sync]"},
		"a replica lags": {partition: admin.Partition{Leader: 1, Replicas: three, ISR: ids{1, 2}}, want: "[under-replicated] [leader in-sync out-of-sync]"},
		"two are down": {
			partition: admin.Partition{Leader: 1, Replicas: three, ISR: ids{1}, Offline: ids{2, 3}},
			want:      "[under-min-isr under-replicated] [leader down down]",
		},
		"all are down": {
			partition: admin.Partition{Leader: -1, Replicas: three, Offline: three}, doubts: admin.Doubts{NoController: true},
			want: "[offline under-replicated] [down down down]",
		},
		"an ordinary reassignment": {
			partition: admin.Partition{Leader: 1, Replicas: ids{3, 2, 1}, ISR: ids{1, 2}, From: ids{1, 2}, To: ids{3, 2}},
			want:      "[reassigning] [adding in-sync leader]",
		},
		"a new replica does not hide a lagging one": {
			partition: admin.Partition{Leader: 1, Replicas: ids{1, 2, 3, 4}, ISR: ids{1, 3}, From: ids{1, 2}, To: ids{1, 2, 3, 4}},
			want:      "[under-replicated reassigning] [leader out-of-sync in-sync adding]",
		},
		"the leader is silent": {
			partition: admin.Partition{Leader: 1, Replicas: three, ISR: three}, doubts: admin.Doubts{Silent: ids{1}},
			want: "[unknown] [not-answering in-sync in-sync]",
		},
		"another partition's broker is silent": {
			partition: admin.Partition{Leader: 1, Replicas: three, ISR: three}, doubts: admin.Doubts{Silent: ids{4}},
			want: "[healthy] [leader in-sync in-sync]",
		},
		"there is no controller": {
			partition: admin.Partition{Leader: 1, Replicas: three, ISR: ids{1, 2}}, doubts: admin.Doubts{NoController: true},
			want: "[unknown under-replicated] [leader in-sync out-of-sync]",
		},
	} {
		c.partition.MinISR = 2
		p := listOne(c.partition, c.doubts)
		var roles []Role
		for _, r := range p.Replicas {
			roles = append(roles, r.Role)
		}
		if got := fmt.Sprint(p.Conditions, roles); got != c.want || p.State != p.Conditions[0] {
			t.Errorf("%s: the state is %s, with %s; want %s", name, p.State, got, c.want)
		}
	}
}

func TestASizeIsThatOfACompleteReplicaOrUnknown(t *testing.T) {
	replicas := []int32{1, 2, 3}
	whole := listOne(admin.Partition{Leader: 2, Replicas: replicas, ISR: []int32{1, 2}, Bytes: []int64{90, 100, 5}}, admin.Doubts{})
	if s := Summarize([]Partition{whole, whole}); *s.Bytes != 200 || *s.StoredBytes != 390 || s.State != UnderReplicated || s.Counts.NotPreferred != 2 {
		t.Errorf("the summary is %+v, with %d and %d bytes", s, *s.Bytes, *s.StoredBytes)
	}
	onlyLagging := listOne(admin.Partition{Leader: 2, Replicas: replicas, ISR: []int32{1, 2}, Bytes: []int64{admin.Unknown, admin.Unknown, 5}}, admin.Doubts{})
	if s := Summarize([]Partition{whole, onlyLagging, whole}); onlyLagging.Bytes != nil || s.Bytes != nil || s.StoredBytes != nil {
		t.Errorf("a size is claimed for %+v, in %+v", onlyLagging, s)
	}
}
