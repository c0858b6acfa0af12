package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/zerocopy"
)

// handlers are the subjects' handlers that routes lead to.
type handlers struct {
	fetch        *fetchHandler
	metadata     *metadataHandler
	logs         *logHandler
	topics       *topicHandler
	configs      *configHandler
	cluster      *clusterHandler
	groups       *groupHandler
	shares       *shareHandler
	transactions *txnHandler
	security     *securityHandler
	admin        *adminHandler
}

// handleFunc runs one request, and appends the response's body to reply. An error closes the connection.
type handleFunc func(ctx context.Context, c *connection, request kmsg.Request, reply *zerocopy.Message) error

// route is one API: the versions in which it is served, and what serves it.
type route struct {
	min, max int16
	handle   handleFunc
}

// routesTo lists the APIs that are served, and therefore advertised. The ranges are not taken from kmsg,
// which knows versions that do not work here. The low ends stay low because older clients look for those
// exact versions before they enable a feature.
func routesTo(h handlers) map[kmsg.Key]route {
	return map[kmsg.Key]route{
		// Produce has its own methods in wire.Handler. Versions 0 to 2 only ever get an error, but
		// librdkafka does not compress unless they are advertised.
		kmsg.Produce: {0, 13, nil},
		kmsg.Fetch:   {4, 18, h.fetch.fetch},

		kmsg.Metadata:        {0, 13, forCaller(h.metadata.metadata)},
		kmsg.FindCoordinator: {0, 6, forCaller(h.metadata.findCoordinator)},
		kmsg.ApiVersions:     {0, 5, forCaller(h.metadata.apiVersions)},
		kmsg.DescribeCluster: {0, 2, forCaller(h.metadata.describeCluster)},

		kmsg.DescribeTopicPartitions: {0, 0, forCaller(h.metadata.describeTopicPartitions)},

		kmsg.SASLHandshake:    {0, 1, forConnection(saslHandshake)},
		kmsg.SASLAuthenticate: {0, 2, forConnection(saslAuthenticate)},

		kmsg.ListOffsets:          {1, 11, forCaller(h.logs.listOffsets)},
		kmsg.DeleteRecords:        {0, 2, forCaller(h.logs.deleteRecords)},
		kmsg.OffsetForLeaderEpoch: {0, 4, forCaller(h.logs.offsetForLeaderEpoch)},
		kmsg.AlterReplicaLogDirs:  {1, 2, forCaller(h.logs.alterReplicaLogDirs)},
		kmsg.DescribeLogDirs:      {0, 5, forCaller(h.logs.describeLogDirs)},
		kmsg.DescribeProducers:    {0, 0, forCaller(h.logs.describeProducers)},

		kmsg.OffsetCommit:           {0, 10, forCaller(h.groups.offsetCommit)},
		kmsg.OffsetFetch:            {0, 10, forCaller(h.groups.offsetFetch)},
		kmsg.JoinGroup:              {0, 9, forCaller(h.groups.joinGroup)},
		kmsg.Heartbeat:              {0, 4, forCaller(h.groups.heartbeat)},
		kmsg.LeaveGroup:             {0, 5, forCaller(h.groups.leaveGroup)},
		kmsg.SyncGroup:              {0, 5, forCaller(h.groups.syncGroup)},
		kmsg.DescribeGroups:         {0, 6, forCaller(h.groups.describeGroups)},
		kmsg.ListGroups:             {0, 5, forCaller(h.groups.listGroups)},
		kmsg.DeleteGroups:           {0, 3, forCaller(h.groups.deleteGroups)},
		kmsg.OffsetDelete:           {0, 0, forCaller(h.groups.offsetDelete)},
		kmsg.ConsumerGroupHeartbeat: {0, 1, forCaller(h.groups.consumerGroupHeartbeat)},
		kmsg.ConsumerGroupDescribe:  {0, 1, forCaller(h.groups.consumerGroupDescribe)},

		kmsg.StreamsGroupHeartbeat: {0, 1, forCaller(h.groups.streamsGroupHeartbeat)},
		kmsg.StreamsGroupDescribe:  {0, 1, forCaller(h.groups.streamsGroupDescribe)},

		kmsg.ShareGroupHeartbeat: {1, 1, forCaller(h.groups.shareGroupHeartbeat)},
		kmsg.ShareGroupDescribe:  {1, 1, forCaller(h.groups.shareGroupDescribe)},

		kmsg.InitProducerID:       {0, 5, forCaller(h.transactions.initProducerID)},
		kmsg.AddPartitionsToTxn:   {0, 5, forCaller(h.transactions.addPartitionsToTxn)},
		kmsg.AddOffsetsToTxn:      {0, 4, forCaller(h.transactions.addOffsetsToTxn)},
		kmsg.EndTxn:               {0, 5, forCaller(h.transactions.endTxn)},
		kmsg.WriteTxnMarkers:      {0, 2, forCaller(h.transactions.writeTxnMarkers)},
		kmsg.TxnOffsetCommit:      {0, 6, forCaller(h.transactions.txnOffsetCommit)},
		kmsg.DescribeTransactions: {0, 0, forCaller(h.transactions.describeTransactions)},
		kmsg.ListTransactions:     {0, 2, forCaller(h.transactions.listTransactions)},

		kmsg.ShareFetch:                {1, 2, h.shares.shareFetch},
		kmsg.ShareAcknowledge:          {1, 2, forConnection(h.shares.shareAcknowledge)},
		kmsg.DescribeShareGroupOffsets: {0, 1, forCaller(h.shares.describeShareOffsets)},
		kmsg.AlterShareGroupOffsets:    {0, 0, forCaller(h.shares.alterShareOffsets)},
		kmsg.DeleteShareGroupOffsets:   {0, 0, forCaller(h.shares.deleteShareOffsets)},

		kmsg.CreateTopics:     {0, 7, forCaller(h.topics.createTopics)},
		kmsg.DeleteTopics:     {0, 6, forCaller(h.topics.deleteTopics)},
		kmsg.CreatePartitions: {0, 3, forCaller(h.topics.createPartitions)},

		kmsg.DescribeConfigs:         {0, 4, forCaller(h.configs.describeConfigs)},
		kmsg.AlterConfigs:            {0, 2, forCaller(h.configs.alterConfigs)},
		kmsg.IncrementalAlterConfigs: {0, 1, forCaller(h.configs.incrementalAlterConfigs)},
		kmsg.ListConfigResources:     {0, 1, forCaller(h.configs.listConfigResources)},

		kmsg.ElectLeaders:               {0, 2, forCaller(h.cluster.electLeaders)},
		kmsg.AlterPartitionAssignments:  {0, 1, forCaller(h.cluster.alterReassignments)},
		kmsg.ListPartitionReassignments: {0, 0, forCaller(h.cluster.listReassignments)},
		kmsg.DescribeQuorum:             {0, 2, forCaller(h.cluster.describeQuorum)},
		kmsg.UnregisterBroker:           {0, 0, forCaller(h.cluster.unregisterBroker)},

		kmsg.DescribeACLs:                 {0, 3, forCaller(h.security.describeACLs)},
		kmsg.CreateACLs:                   {0, 3, forCaller(h.security.createACLs)},
		kmsg.DeleteACLs:                   {0, 3, forCaller(h.security.deleteACLs)},
		kmsg.DescribeUserSCRAMCredentials: {0, 0, forCaller(h.security.describeUsers)},
		kmsg.AlterUserSCRAMCredentials:    {0, 0, forCaller(h.security.alterUsers)},
		kmsg.DescribeClientQuotas:         {0, 1, forCaller(h.security.describeClientQuotas)},
		kmsg.AlterClientQuotas:            {0, 1, forCaller(h.security.alterClientQuotas)},

		admin.Key: {0, admin.MaxVersion, forCaller(h.admin.admin)},
	}
}

// Versions lists the APIs that are served.
func Versions() map[kmsg.Key]wire.Versions {
	versions := map[kmsg.Key]wire.Versions{}
	for key, route := range routesTo(handlers{}) {
		versions[key] = wire.Versions{Min: route.min, Max: route.max}
	}
	return versions
}

// forConnection adapts a handler that returns a whole response. It encodes the response, and counts the
// error codes in it.
func forConnection[Request kmsg.Request, Response kmsg.Response](handle func(context.Context, *connection, Request) Response) handleFunc {
	return func(ctx context.Context, c *connection, request kmsg.Request, reply *zerocopy.Message) error {
		response := handle(c.withActor(ctx), c, request.(Request))
		c.recordResponse(request, response)
		response.SetVersion(request.GetVersion())
		millis := c.chargeTime()
		if throttled, ok := any(response).(kmsg.SetThrottleResponse); ok {
			throttled.SetThrottle(millis)
		}
		kafkaerr.EachCode(response, func(code int16) { c.metrics.Error(kmsg.Key(request.Key()), code) })
		return wire.AppendResponse(reply, response)
	}
}

// forCaller is forConnection for a handler that needs to know only who is asking.
func forCaller[Request kmsg.Request, Response kmsg.Response](handle func(context.Context, *caller, Request) Response) handleFunc {
	return forConnection(func(ctx context.Context, c *connection, request Request) Response {
		return handle(ctx, &c.caller, request)
	})
}
