package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/zerocopy"
)

type answerer func(s *session, ctx context.Context, request kmsg.Request, reply *zerocopy.Message) error

type route struct {
	min, max int16
	answer   answerer
}

// routes lists what is served, and so what is advertised. The ranges are written by hand: the
// codec knows versions that do not work here. The low ends are those that older clients look
// for before they enable a feature.
var routes map[kmsg.Key]route

// ApiVersions reads the table that lists it, so the table cannot be its variable's initialiser.
func init() {
	routes = map[kmsg.Key]route{
		// Versions 0 to 2 only ever get an error, but without them librdkafka does not compress.
		kmsg.Produce:              {0, 13, nil},
		kmsg.Fetch:                {4, 18, (*session).fetch},
		kmsg.ListOffsets:          {1, 11, plain((*session).listOffsets)},
		kmsg.Metadata:             {0, 13, plain((*session).metadata)},
		kmsg.FindCoordinator:      {0, 6, plain((*session).findCoordinator)},
		kmsg.ApiVersions:          {0, 4, plain((*session).apiVersions)},
		kmsg.CreateTopics:         {0, 7, plain((*session).createTopics)},
		kmsg.DeleteTopics:         {0, 6, plain((*session).deleteTopics)},
		kmsg.DeleteRecords:        {0, 2, plain((*session).deleteRecords)},
		kmsg.InitProducerID:       {0, 5, plain((*session).initProducerID)},
		kmsg.OffsetForLeaderEpoch: {0, 4, plain((*session).offsetForLeaderEpoch)},
		kmsg.DescribeConfigs:      {0, 4, plain((*session).describeConfigs)},
		kmsg.DescribeCluster:      {0, 2, plain((*session).describeCluster)},

		kmsg.AlterConfigs:               {0, 2, plain((*session).alterConfigs)},
		kmsg.DescribeLogDirs:            {0, 5, plain((*session).describeLogDirs)},
		kmsg.CreatePartitions:           {0, 3, plain((*session).createPartitions)},
		kmsg.ElectLeaders:               {0, 2, plain((*session).electLeaders)},
		kmsg.IncrementalAlterConfigs:    {0, 1, plain((*session).incrementalAlterConfigs)},
		kmsg.AlterPartitionAssignments:  {0, 1, plain((*session).alterReassignments)},
		kmsg.ListPartitionReassignments: {0, 0, plain((*session).listReassignments)},
		kmsg.DescribeQuorum:             {0, 2, plain((*session).describeQuorum)},
		kmsg.UnregisterBroker:           {0, 0, plain((*session).unregisterBroker)},
		kmsg.ListConfigResources:        {0, 1, plain((*session).listConfigResources)},
		admin.Key:                       {0, admin.MaxVersion, plain((*session).admin)},

		kmsg.SASLHandshake:                {0, 1, plain((*session).saslHandshake)},
		kmsg.SASLAuthenticate:             {0, 2, plain((*session).saslAuthenticate)},
		kmsg.DescribeACLs:                 {0, 3, plain((*session).describeACLs)},
		kmsg.CreateACLs:                   {0, 3, plain((*session).createACLs)},
		kmsg.DeleteACLs:                   {0, 3, plain((*session).deleteACLs)},
		kmsg.DescribeUserSCRAMCredentials: {0, 0, plain((*session).describeUsers)},
		kmsg.AlterUserSCRAMCredentials:    {0, 0, plain((*session).alterUsers)},
		kmsg.DescribeClientQuotas:         {0, 1, plain((*session).describeClientQuotas)},
		kmsg.AlterClientQuotas:            {0, 1, plain((*session).alterClientQuotas)},

		kmsg.OffsetCommit:           {0, 10, plain((*session).offsetCommit)},
		kmsg.OffsetFetch:            {0, 10, plain((*session).offsetFetch)},
		kmsg.JoinGroup:              {0, 9, plain((*session).joinGroup)},
		kmsg.Heartbeat:              {0, 4, plain((*session).heartbeat)},
		kmsg.LeaveGroup:             {0, 5, plain((*session).leaveGroup)},
		kmsg.SyncGroup:              {0, 5, plain((*session).syncGroup)},
		kmsg.DescribeGroups:         {0, 6, plain((*session).describeGroups)},
		kmsg.ListGroups:             {0, 5, plain((*session).listGroups)},
		kmsg.DeleteGroups:           {0, 2, plain((*session).deleteGroups)},
		kmsg.OffsetDelete:           {0, 0, plain((*session).offsetDelete)},
		kmsg.ConsumerGroupHeartbeat: {0, 1, plain((*session).consumerGroupHeartbeat)},
		kmsg.ConsumerGroupDescribe:  {0, 1, plain((*session).consumerGroupDescribe)},

		// Later versions of AddPartitionsToTxn are for Kafka's brokers to call each other.
		kmsg.AddPartitionsToTxn:   {0, 3, plain((*session).addPartitionsToTxn)},
		kmsg.AddOffsetsToTxn:      {0, 4, plain((*session).addOffsetsToTxn)},
		kmsg.EndTxn:               {0, 5, plain((*session).endTxn)},
		kmsg.WriteTxnMarkers:      {0, 2, plain((*session).writeTxnMarkers)},
		kmsg.TxnOffsetCommit:      {0, 5, plain((*session).txnOffsetCommit)},
		kmsg.DescribeProducers:    {0, 0, plain((*session).describeProducers)},
		kmsg.DescribeTransactions: {0, 0, plain((*session).describeTransactions)},
		kmsg.ListTransactions:     {0, 2, plain((*session).listTransactions)},
	}
}

// plain adapts a handler that returns its whole response.
func plain[Request kmsg.Request, Response kmsg.Response](handle func(*session, context.Context, Request) Response) answerer {
	return func(s *session, ctx context.Context, request kmsg.Request, reply *zerocopy.Message) error {
		response := handle(s, ctx, request.(Request))
		response.SetVersion(request.GetVersion())
		kafkaerr.EachCode(response, func(code int16) { s.meter.Error(kmsg.Key(request.Key()), code) })
		reply.Bytes = response.AppendTo(reply.Bytes)
		return nil
	}
}

// Versions lists the APIs that are served.
func Versions() map[kmsg.Key]wire.Versions {
	versions := make(map[kmsg.Key]wire.Versions, len(routes))
	for key, route := range routes {
		versions[key] = wire.Versions{Min: route.min, Max: route.max}
	}
	return versions
}
