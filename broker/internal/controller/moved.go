package controller

import (
	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/metadata"
)

// Temporary, while callers move to packages decide and client.
type (
	Reassignment   = decide.Reassignment
	TopicPartition = decide.TopicPartition
	QuotaChange    = decide.QuotaChange
	ConfigChange   = decide.ConfigChange
	ConfigEdit     = decide.ConfigEdit
	NewTopic       = decide.NewTopic
	NewPartitions  = decide.NewPartitions
	TopicResult    = decide.TopicResult
	TopicRef       = decide.TopicRef
	UserChange     = decide.UserChange
	Registration   = decide.Registration
	ReplicaSizes   = decide.ReplicaSizes
	PlanRequest    = decide.PlanRequest
	Quorum         = client.Quorum
	LogSize        = client.LogSize
	Client         = client.Client
)

var (
	CheckTopicName     = decide.CheckTopicName
	NonDrainingBrokers = decide.NonDrainingBrokers
	BrokerOn           = (*metadata.Image).BrokerByNode
)
