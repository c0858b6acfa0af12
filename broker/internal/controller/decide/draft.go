package decide

import (
	"iter"
	"time"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// Draft is the metadata while decisions change it: an Image, and the records written to it so far.
// It also holds the few facts that decisions need beyond the Image. Several decisions may run on
// one Draft in turn, and each sees the records of those before it.
type Draft struct {
	// image includes the records written so far, but keeps the version of the committed Image.
	image   *metadata.Image
	records []metadata.Record
	// static holds the controller's own settings. Decisions read them through Settings.
	static *config.Settings
	// expired is true for the nodes whose heartbeat session has ended.
	expired map[metadata.NodeID]bool
	// transfers says which planned changes of leader may be made. If it is nil, all may.
	transfers *transferState
}

// Inputs is what a Draft starts from.
type Inputs struct {
	// Image is the committed metadata.
	Image *metadata.Image
	// Settings are the controller's static settings.
	Settings *config.Settings
	// Expired is true for the nodes whose heartbeat session has ended.
	Expired map[metadata.NodeID]bool
	// Prepared holds the leadership transfers that partition leaders have prepared, and Now decides
	// which of them are still valid.
	Prepared PreparedTransfers
	Now      time.Time
}

// NewDraft returns a Draft with no records.
func NewDraft(in Inputs) *Draft {
	return &Draft{image: in.Image, static: in.Settings, expired: in.Expired, transfers: newTransferState(in.Prepared, in.Now)}
}

// Image returns the metadata with the draft's records applied. Its version is still that of the
// committed Image.
func (d *Draft) Image() *metadata.Image { return d.image }

// Records returns the records written so far.
func (d *Draft) Records() []metadata.Record { return d.records }

// Settings returns the controller's static settings with the cluster-wide dynamic ones applied.
func (d *Draft) Settings() *config.Settings {
	return d.static.WithDynamic(d.image.Overrides(clusterDefaults), nil)
}

// Run runs a decision, and discards its records if it returns an error.
func (d *Draft) Run(decision func(*Draft) error) error {
	before := *d
	err := decision(d)
	if err != nil {
		*d = before
	}
	return err
}

func (d *Draft) write(records ...metadata.Record) {
	if len(records) > 0 {
		d.image, _ = d.image.Apply(d.image.Version(), records)
		d.records = append(d.records, records...)
	}
}

// scratch returns a copy of the draft whose records go nowhere, for validating a request.
func (d *Draft) scratch() *Draft { return &Draft{image: d.image, static: d.static} }

// StepPartitions is the most partitions that work which can be done in steps puts into one Raft entry. Other
// requests get their turn in between, and the first partitions do not wait for the last.
const StepPartitions = 5000

// firstStep yields the partitions for one step.
func firstStep(partitions iter.Seq[*metadata.Partition]) iter.Seq[*metadata.Partition] {
	return func(yield func(*metadata.Partition) bool) {
		left := StepPartitions
		for partition := range partitions {
			if left--; !yield(partition) || left == 0 {
				return
			}
		}
	}
}

// updatePartitions calls update for each of the partitions and writes what it returns. A nil result leaves
// the partition as it is.
func (d *Draft) updatePartitions(partitions iter.Seq[*metadata.Partition], update func(*metadata.Partition) *metadata.Partition) {
	var records []metadata.Record
	for partition := range partitions {
		if next := update(partition); next != nil {
			records = append(records, metadata.Record{Partition: next})
		}
	}
	d.write(records...)
}

// None is the reply of a decision that has nothing to return, or a request without arguments.
type None struct{}
