package controller

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// FuzzRequests decides a sequence of requests on a small cluster. Each is refused, or leaves metadata that is
// consistent and that every broker can read.
func FuzzRequests(f *testing.F) {
	settings, err := config.Load(config.Sources{})
	require.NoError(f, err)
	base, operations := smallCluster(f, settings), client.Operations()
	random := rand.New(rand.NewPCG(1, 1))
	for _, name := range slices.Sorted(maps.Keys(operations)) {
		var requests []byte
		for id := range uint64(24) {
			message, _ := operations[name].Messages()
			fillPlausibly(reflect.ValueOf(message), random)
			body, err := frame.Marshal(0, message)
			require.NoError(f, err)
			request, err := frame.Marshal(0, client.Request{Operation: name, Body: body, ID: id})
			require.NoError(f, err)
			if requests = append(requests, request...); id%3 == 2 {
				f.Add(requests)
				requests = nil
			}
		}
	}
	f.Fuzz(func(t *testing.T, requests []byte) {
		image, active := base, newDecidingController(settings)
		for items := cbor.NewDecoder(bytes.NewReader(requests)); ; {
			var item cbor.RawMessage
			var request client.Request
			if items.Decode(&item) != nil || frame.Unmarshal(item, &request) != nil || operations[request.Operation] == nil {
				return
			}
			call, err := operations[request.Operation].Decode(request.Body)
			if err != nil {
				continue
			}
			call.AddsMetadata = false // No broker has sent a heartbeat, so none has said how much room it has.
			call.Actor = &audit.Actor{User: "User:a"}
			d := decide.NewDraft(decide.Inputs{Image: image, Settings: settings})
			var answer []byte
			if d.Run(active.decisionOf(request.ID, call, &answer)) != nil {
				require.Empty(t, d.Records())
				continue
			}
			_, result := operations[request.Operation].Messages()
			require.True(t, image.AdminResult(request.ID) != nil || frame.Unmarshal(answer, result) == nil, "the answer cannot be read")
			decide.AdvanceReassignments(d, decide.AffectedReassignments(d.Image(), metadata.Delta{All: true}))
			var records []metadata.Record
			require.NoError(t, frame.Open(frame.Seal(d.Records()), &records))
			next, _ := image.Apply(image.Version()+1, records)
			requireConsistent(t, request.Operation, image, next)
			image = next
		}
	})
}

// smallCluster has the live brokers 1 to 3 and the fenced broker 4, all in epoch 1, and the link "a". Its topics
// are "a" and the mirror "b", with the IDs 1 and 2.
func smallCluster(t testing.TB, settings *config.Settings) *metadata.Image {
	image, _ := metadata.NewImage().Apply(0, []metadata.Record{{Cluster: &metadata.Cluster{ID: "k", Level: version.MaxLevel}}})
	d := decide.NewDraft(decide.Inputs{Image: image, Settings: settings})
	for id := int32(1); id <= 4; id++ {
		broker := metadata.Broker{ID: id, Node: metadata.NodeID(fmt.Sprint(id)), Incarnation: "a", MinLevel: 1, MaxLevel: version.MaxLevel}
		registered, err := decide.Register(d, decide.RegisterRequest{Registration: decide.Registration{Broker: broker}})
		require.NoError(t, err)
		if id < 4 {
			decide.Unfence(d, decide.IDAndEpochOf(registered))
		}
	}
	topic := decide.TopicCreation{ID: metadata.TopicID{1}, Topic: decide.NewTopic{Name: "a", Partitions: 3, ReplicationFactor: 3}}
	_, err := decide.CreateTopics(d, decide.CreateTopicsRequest{Topics: []decide.TopicCreation{topic}})
	require.NoError(t, err)
	_, err = decide.CreateLink(d, metadata.Link{Name: "a", ID: 1, SourceClusterID: "source"})
	require.NoError(t, err)
	mirror := decide.SourceTopic{Name: "b", ID: metadata.TopicID{2}, SourceID: metadata.TopicID{3}, Partitions: 2}
	_, err = decide.SyncLink(d, decide.LinkSync{Link: decide.LinkRef{Name: "a"}, Now: 1, Topics: []decide.SourceTopic{mirror}})
	require.NoError(t, err)
	image, _ = image.Apply(1, d.Records())
	require.Len(t, slices.Collect(image.Partitions()), 5)
	return image
}

// fillPlausibly gives every field of a request a value that is likely to name something in smallCluster, so that
// new operations get useful seeds too.
func fillPlausibly(v reflect.Value, random *rand.Rand) {
	number := []int64{0, 0, 1, 1, 1, 1, 2, 2, 3, 4}[random.IntN(10)]
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		if v.IsNil() && number > 1 {
			v.Set(reflect.New(v.Type().Elem()))
		}
		if !v.IsNil() {
			fillPlausibly(v.Elem(), random)
		}
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() && field.Tag.Get("cbor") != "-" {
				fillPlausibly(v.Field(i), random)
			}
		}
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), int(number), int(number)))
		for i := range v.Len() {
			fillPlausibly(v.Index(i), random)
		}
	case kind == reflect.Array:
		fillPlausibly(v.Index(0), random)
	case kind == reflect.Map && number > 1:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fillPlausibly(key, random)
		fillPlausibly(value, random)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case kind == reflect.String:
		v.SetString([]string{"", "a", "a", "a", "b", "c", "1", "4", "min.insync.replicas", "User:a"}[random.IntN(10)])
	case kind == reflect.Bool:
		v.SetBool(number == 0)
	case v.CanInt():
		v.SetInt(number)
	case v.CanUint():
		v.SetUint(uint64(number))
	}
}

func requireConsistent(t *testing.T, operation string, before, image *metadata.Image) {
	for topic := range image.Topics() {
		require.Same(t, topic, image.TopicNamed(topic.Name), operation)
		require.Len(t, slices.Collect(image.PartitionsOf(topic.ID)), int(topic.PartitionCount), operation)
	}
	for p := range image.Partitions() {
		holds := func(what string, ok bool) {
			if !ok {
				t.Fatalf("after %s, it is not true that %s: %+v", operation, what, p)
			}
		}
		distinct := func(ids []int32) bool { return len(slices.Compact(slices.Sorted(slices.Values(ids)))) == len(ids) }
		electable := slices.Concat(p.ISR, p.ELR)
		holds("the partition has a topic", image.Topic(p.Key.Topic) != nil)
		holds("there are distinct replicas", len(p.Replicas) > 0 && distinct(p.Replicas) && distinct(electable))
		holds("the ISR and the ELR are replicas", !slices.ContainsFunc(electable, func(id int32) bool { return !slices.Contains(p.Replicas, id) }))
		holds("the leader is a broker in the ISR", p.Leader == metadata.NoBroker || slices.Contains(p.ISR, p.Leader) && image.Broker(p.Leader) != nil)
		if old := before.Partition(p.Key); old != nil {
			holds("the epochs do not fall", p.LeaderEpoch >= old.LeaderEpoch && p.PartitionEpoch >= old.PartitionEpoch)
			holds("a new leader has a new epoch", p.Leader == old.Leader || p.LeaderEpoch > old.LeaderEpoch)
		}
	}
}
