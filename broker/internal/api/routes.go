package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/zerocopy"
)

type answerer func(s *connection, ctx context.Context, request kmsg.Request, reply *zerocopy.Message) error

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
		kmsg.Fetch:                {4, 18, (*connection).fetch},
		kmsg.ListOffsets:          {1, 11, plain((*connection).listOffsets)},
		kmsg.Metadata:             {0, 13, plain((*connection).metadata)},
		kmsg.FindCoordinator:      {0, 6, plain((*connection).findCoordinator)},
		kmsg.ApiVersions:          {0, 4, plain((*connection).apiVersions)},
		kmsg.CreateTopics:         {0, 7, plain((*connection).createTopics)},
		kmsg.DeleteTopics:         {0, 6, plain((*connection).deleteTopics)},
		kmsg.DeleteRecords:        {0, 2, plain((*connection).deleteRecords)},
		kmsg.InitProducerID:       {0, 5, plain((*connection).initProducerID)},
		kmsg.OffsetForLeaderEpoch: {0, 4, plain((*connection).offsetForLeaderEpoch)},
		kmsg.DescribeConfigs:      {0, 4, plain((*connection).describeConfigs)},
		kmsg.DescribeCluster:      {0, 2, plain((*connection).describeCluster)},

		kmsg.AlterConfigs:               {0, 2, plain((*connection).alterConfigs)},
		kmsg.DescribeLogDirs:            {0, 5, plain((*connection).describeLogDirs)},
		kmsg.CreatePartitions:           {0, 3, plain((*connection).createPartitions)},
		kmsg.ElectLeaders:               {0, 2, plain((*connection).electLeaders)},
		kmsg.IncrementalAlterConfigs:    {0, 1, plain((*connection).incrementalAlterConfigs)},
		kmsg.AlterPartitionAssignments:  {0, 1, plain((*connection).alterReassignments)},
		kmsg.ListPartitionReassignments: {0, 0, plain((*connection).listReassignments)},
		kmsg.DescribeQuorum:             {0, 2, plain((*connection).describeQuorum)},
		kmsg.UnregisterBroker:           {0, 0, plain((*connection).unregisterBroker)},
		kmsg.ListConfigResources:        {0, 1, plain((*connection).listConfigResources)},
		admin.Key:                       {0, admin.MaxVersion, plain((*connection).admin)},

		kmsg.SASLHandshake:                {0, 1, plain((*connection).saslHandshake)},
		kmsg.SASLAuthenticate:             {0, 2, plain((*connection).saslAuthenticate)},
		kmsg.DescribeACLs:                 {0, 3, plain((*connection).describeACLs)},
		kmsg.CreateACLs:                   {0, 3, plain((*connection).createACLs)},
		kmsg.DeleteACLs:                   {0, 3, plain((*connection).deleteACLs)},
		kmsg.DescribeUserSCRAMCredentials: {0, 0, plain((*connection).describeUsers)},
		kmsg.AlterUserSCRAMCredentials:    {0, 0, plain((*connection).alterUsers)},
		kmsg.DescribeClientQuotas:         {0, 1, plain((*connection).describeClientQuotas)},
		kmsg.AlterClientQuotas:            {0, 1, plain((*connection).alterClientQuotas)},

		kmsg.OffsetCommit:           {0, 10, plain((*connection).offsetCommit)},
		kmsg.OffsetFetch:            {0, 10, plain((*connection).offsetFetch)},
		kmsg.JoinGroup:              {0, 9, plain((*connection).joinGroup)},
		kmsg.Heartbeat:              {0, 4, plain((*connection).heartbeat)},
		kmsg.LeaveGroup:             {0, 5, plain((*connection).leaveGroup)},
		kmsg.SyncGroup:              {0, 5, plain((*connection).syncGroup)},
		kmsg.DescribeGroups:         {0, 6, plain((*connection).describeGroups)},
		kmsg.ListGroups:             {0, 5, plain((*connection).listGroups)},
		kmsg.DeleteGroups:           {0, 2, plain((*connection).deleteGroups)},
		kmsg.OffsetDelete:           {0, 0, plain((*connection).offsetDelete)},
		kmsg.ConsumerGroupHeartbeat: {0, 1, plain((*connection).consumerGroupHeartbeat)},
		kmsg.ConsumerGroupDescribe:  {0, 1, plain((*connection).consumerGroupDescribe)},

		// Later versions of AddPartitionsToTxn are for Kafka's brokers to call each other.
		kmsg.AddPartitionsToTxn:   {0, 3, plain((*connection).addPartitionsToTxn)},
		kmsg.AddOffsetsToTxn:      {0, 4, plain((*connection).addOffsetsToTxn)},
		kmsg.EndTxn:               {0, 5, plain((*connection).endTxn)},
		kmsg.WriteTxnMarkers:      {0, 2, plain((*connection).writeTxnMarkers)},
		kmsg.TxnOffsetCommit:      {0, 5, plain((*connection).txnOffsetCommit)},
		kmsg.DescribeProducers:    {0, 0, plain((*connection).describeProducers)},
		kmsg.DescribeTransactions: {0, 0, plain((*connection).describeTransactions)},
		kmsg.ListTransactions:     {0, 2, plain((*connection).listTransactions)},
	}
}

// plain adapts a handler that returns its whole response.
func plain[Request kmsg.Request, Response kmsg.Response](handle func(*connection, context.Context, Request) Response) answerer {
	return func(s *connection, ctx context.Context, request kmsg.Request, reply *zerocopy.Message) error {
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
