package admin

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/clientauth"
)

// The commands print these replies as they are, so their field names are promises to scripts.

// QuietTime is how long topics must go without a write before a promotion or a reversal believes that their producers have stopped.
const QuietTime = 2 * time.Second

// LinkQuery names a link. For OpLinks, an empty name asks for all.
type LinkQuery struct {
	Name string `json:"name,omitempty"`
	// Partitions asks for each topic's partitions too.
	Partitions bool `json:"partitions,omitempty"`
	// AskSource has the source looked at once more, for what it has beyond the topics that are no longer mirrors.
	AskSource bool `json:"ask_source,omitempty"`
	// PartitionsOf, unless empty, limits those to one topic's.
	PartitionsOf string `json:"partitions_of,omitempty"`
}

// Links is the reply of OpLinks.
type Links struct {
	Links []Link `json:"links"`
}

// The states of a link, of a mirror topic and of its partitions.
const (
	LinkActive = "active"
	LinkPaused = "paused"
	// LinkEnded means that the whole link has been promoted or failed over.
	LinkEnded = "ended"

	MirrorCopying = "copying"
	// MirrorWaiting is a partition that cannot copy for now, and tries again by itself.
	MirrorWaiting = "waiting"
	// MirrorHalted is a partition whose source no longer continues it.
	MirrorHalted     = "halted"
	MirrorPaused     = "paused"
	MirrorReversing  = "reversing"
	MirrorStopping   = "stopping"
	MirrorPromoted   = "promoted"
	MirrorFailedOver = "failed-over"
)

// LinkState returns the state of a link that may have been paused, and may have ended.
func LinkState(paused, ended bool) string {
	switch {
	case ended:
		return LinkEnded
	case paused:
		return LinkPaused
	}
	return LinkActive
}

// LinkSummary is what the metadata alone says of a link. Mirrors counts its topics that are read-only.
type LinkSummary struct {
	Name    string   `json:"name"`
	State   string   `json:"state"`
	Source  []string `json:"source"`
	Mirrors int      `json:"mirror_count"`
}

// Link describes a link. It never has the source's credentials.
type Link struct {
	Name            string   `json:"name"`
	State           string   `json:"state"`
	Source          []string `json:"source"`
	SourceClusterID string   `json:"source_cluster_id"`
	Topics          string   `json:"topics"`
	Groups          string   `json:"groups"`
	// Throttle is in bytes per second for each broker, or 0.
	Throttle int64 `json:"throttle"`
	ACLs     bool  `json:"acls"`
	Quotas   bool  `json:"quotas"`
	Lag      Lag   `json:"lag"`
	// Problems says what is wrong, and LeftOut what the source has that is not copied.
	Problems []string      `json:"problems"`
	LeftOut  []string      `json:"left_out"`
	Mirrors  []MirrorTopic `json:"mirrors"`
}

// Lag is how far mirrors are behind their source.
type Lag struct {
	// Records and Bytes count what the source was last seen to have. Bytes is an estimate, from the size of the
	// records that have been copied. Unknown counts the partitions whose source has not been seen lately.
	Records int64 `json:"records"`
	Bytes   int64 `json:"bytes"`
	Unknown int   `json:"unknown_partitions"`
	// Seconds is the longest time for which a partition has not been known to have everything.
	Seconds float64 `json:"seconds"`
	// Silent counts those of Unknown that have no leader here that answers. Seconds does not cover them.
	Silent int `json:"silent_partitions,omitempty"`
}

// HasBytes reports whether Bytes is an estimate at all. There is none until a record has been copied.
func (l Lag) HasBytes() bool { return l.Bytes > 0 || l.Records == 0 }

// Add counts another partition's or topic's lag.
func (l *Lag) Add(other Lag) {
	l.Records, l.Bytes, l.Unknown, l.Seconds = l.Records+other.Records, l.Bytes+other.Bytes, l.Unknown+other.Unknown, max(l.Seconds, other.Seconds)
	l.Silent += other.Silent
}

// MirrorTopic is a topic that a link mirrors, or has mirrored. Its State is that of the partition which most needs attention.
type MirrorTopic struct {
	Topic          string            `json:"topic"`
	ID             string            `json:"id"`
	SourceID       string            `json:"source_id"`
	Generation     int32             `json:"generation"`
	State          string            `json:"state"`
	PartitionCount int32             `json:"partition_count"`
	Lag            Lag               `json:"lag"`
	Partitions     []MirrorPartition `json:"partitions,omitempty"`
}

// MirrorPartition is one partition of a MirrorTopic. An offset that is not known is -1.
type MirrorPartition struct {
	Partition int32  `json:"partition"`
	State     string `json:"state"`
	Leader    int32  `json:"leader"`
	// Start and End bound the committed records here. Settled means that there are no others.
	Start     int64 `json:"start_offset"`
	End       int64 `json:"end_offset"`
	Settled   bool  `json:"settled"`
	SourceEnd int64 `json:"source_end_offset"`
	Lag       Lag   `json:"lag"`
	// StopOffset is where the mirroring ended, at StoppedMs, and Aborted counts the transactions that were open there.
	StopOffset int64 `json:"stop_offset"`
	StoppedMs  int64 `json:"stopped_ms,omitempty"`
	Aborted    int32 `json:"aborted_transactions"`
	// StableOffset is where the first of those transactions began, or else StopOffset.
	StableOffset int64 `json:"stable_offset"`
	// WasHalted means that the partition was failed over while it was halted, and so may differ from its source anywhere.
	WasHalted bool `json:"was_halted,omitempty"`
	// MayBeStale means that the partition may have missed a tombstone, and so may have keys that its source has deleted.
	MayBeStale bool   `json:"may_be_stale,omitempty"`
	Problem    string `json:"problem,omitempty"`
}

// LinkRequest creates, changes or reverses a link. A field that is nil keeps its value, or takes the default.
type LinkRequest struct {
	Name        string                  `json:"name"`
	Source      []string                `json:"source,omitempty"`
	Credentials *clientauth.Credentials `json:"credentials,omitempty"`
	Topics      *string                 `json:"topics,omitempty"`
	Groups      *string                 `json:"groups,omitempty"`
	Throttle    *int64                  `json:"throttle,omitempty"`
	// Paused and CopyAgain are for OpAlterLink only, and the rest is not for it. CopyAgain empties the copying partitions
	// that may be stale.
	Paused     *bool `json:"paused,omitempty"`
	CopyAgain  bool  `json:"copy_again,omitempty"`
	SkipACLs   bool  `json:"skip_acls,omitempty"`
	SkipQuotas bool  `json:"skip_quotas,omitempty"`
	DryRun     bool  `json:"dry_run,omitempty"`
}

// LinkPlan is what a new link copies, and what it does not.
type LinkPlan struct {
	SourceClusterID string         `json:"source_cluster_id"`
	Topics          []PlannedTopic `json:"topics"`
	Groups          int            `json:"group_count"`
	ACLs            int            `json:"acl_count"`
	Quotas          int            `json:"quota_count"`
	LeftOut         []string       `json:"left_out"`
}

// PlannedTopic is a topic of a LinkPlan. Records counts offsets, and Bytes is for one replica. Either is -1 if it is not known.
type PlannedTopic struct {
	Topic      string `json:"topic"`
	Partitions int32  `json:"partition_count"`
	Records    int64  `json:"records"`
	Bytes      int64  `json:"bytes"`
}

// StopRequest promotes a link's topics or, with Failover, fails them over. An empty Topics is the whole link.
type StopRequest struct {
	Name     string `json:"name"`
	Topics   string `json:"topics,omitempty"`
	Failover bool   `json:"failover,omitempty"`
	// IgnoreConsumers lets a promotion go ahead while groups at the source still have members.
	IgnoreConsumers bool `json:"ignore_consumers,omitempty"`
}

// Stop is the reply of OpStopLink. Unless there are Obstacles, the Topics take writes soon.
type Stop struct {
	Topics    []string `json:"topics"`
	Obstacles []string `json:"obstacles,omitempty"`
	Lag       Lag      `json:"lag"`
	// Warnings says what a promotion has found at the source afterwards.
	Warnings []string `json:"warnings,omitempty"`
}

// VerifyRequest starts a comparison of a link with its source, or asks how far the one with that Job has got.
type VerifyRequest struct {
	Name   string `json:"name"`
	Topics string `json:"topics,omitempty"`
	Job    uint64 `json:"job"`
}

// Verification is the reply of OpVerifyLink.
type Verification struct {
	Done       bool  `json:"done"`
	Partitions int   `json:"partition_count"`
	Records    int64 `json:"records"`
	// Total is how many partitions there are to compare.
	Total       int      `json:"total_partitions"`
	Differences []string `json:"differences"`
}

// Reversal is the reply of OpReverseLink.
type Reversal struct {
	Topics []string `json:"topics"`
}

// SavedTails ends a reversal, once what its partitions hold beyond their stop offsets has been saved.
type SavedTails struct {
	Name   string        `json:"name"`
	Topics []MirrorTopic `json:"topics"`
}

// FetchByName is a Fetch request in a version that names its topics, for a caller that does not have their IDs.
type FetchByName struct{ *kmsg.FetchRequest }

// MaxVersion implements kmsg.Request.
func (FetchByName) MaxVersion() int16 { return 12 }

// Links describes one link, or all.
func (c *Client) Links(ctx context.Context, query LinkQuery) ([]Link, error) {
	found, err := call[Links](ctx, c, OpLinks, query)
	return found.Links, err
}

// CreateLink checks the source and, unless the request is a dry run, creates the link.
func (c *Client) CreateLink(ctx context.Context, request LinkRequest) (LinkPlan, error) {
	return callWithin[LinkPlan](ctx, c, OpCreateLink, request, maxLinkWait)
}

// AlterLink changes, pauses or resumes a link.
func (c *Client) AlterLink(ctx context.Context, request LinkRequest) error {
	_, err := call[struct{}](ctx, c, OpAlterLink, request)
	return err
}

// DeleteLink removes a link that has been promoted or failed over.
func (c *Client) DeleteLink(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, c, OpDeleteLink, LinkQuery{Name: name})
	return err
}

// VerifyLink is repeated, with the same random Job, until the Verification is done.
func (c *Client) VerifyLink(ctx context.Context, request VerifyRequest) (Verification, error) {
	return call[Verification](ctx, c, OpVerifyLink, request)
}

// StopLink is repeated until there are no obstacles.
func (c *Client) StopLink(ctx context.Context, request StopRequest) (Stop, error) {
	return callWithin[Stop](ctx, c, OpStopLink, request, maxLinkWait)
}

// ReverseLink makes this cluster's topics read-only, to become mirrors of the cluster that took over from it.
func (c *Client) ReverseLink(ctx context.Context, request LinkRequest) error {
	_, err := call[struct{}](ctx, c, OpReverseLink, request)
	return err
}

// PlanReversal returns the topics that ReverseLink would make read-only.
func (c *Client) PlanReversal(ctx context.Context, request LinkRequest) ([]string, error) {
	request.DryRun = true
	planned, err := call[Reversal](ctx, c, OpReverseLink, request)
	return planned.Topics, err
}

// FinishReversal has the reversing topics truncated, and start to copy.
func (c *Client) FinishReversal(ctx context.Context, saved SavedTails) error {
	_, err := call[struct{}](ctx, c, OpFinishReversal, saved)
	return err
}
