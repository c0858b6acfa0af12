// Package api answers the requests of Kafka's protocol. Package wire reads and decodes them; a handler
// here checks the ACLs, calls the package that does the work, and fills in the response.
//
// New builds one handler for each subject, and gives it only the dependencies that it uses. A handler
// holds no state of any connection, and its methods are in the files that begin with the subject's name:
//
//	produce       Produce
//	fetch         Fetch, with package fetchsession
//	metadata      ApiVersions, Metadata, DescribeTopicPartitions, DescribeCluster and FindCoordinator
//	logs          the requests about this broker's replicas, such as ListOffsets and DeleteRecords
//	groups        the group coordinator's requests
//	share         the records and offsets of share groups, with package share
//	transactions  the transaction coordinator's requests
//	topics        creating and deleting topics and partitions
//	configs       describing and altering configs
//	cluster       elections, reassignments and the Raft quorum
//	security      ACLs, SCRAM users and client quotas
//	admin         Ikada's own operations, under one private API key
//
// The type connection holds a connection's state, and its part caller says who is asking.
// Most handlers get only the caller. AccessControl authenticates and authorizes callers, and can do so
// for the HTTP port before the rest of the broker is running.
//
// audit_classes.go says what the audit trail records of each API and operation.
//
// To add an API, write a method on its subject's handler and list it in routes.go, which is also what
// ApiVersions advertises. Requests that change the metadata may be sent to any broker, which forwards
// them to the controller.
package api
