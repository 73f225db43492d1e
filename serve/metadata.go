package serve

import (
	"maps"
	"math"
	"runtime/debug"
	"slices"
	"strconv"

	pb "github.com/inlay/inlay/serve/internal/inferencepb"
	"github.com/inlay/inlay/serve/internal/protocol"
	"github.com/inlay/inlay/tensor"
)

func (s *Server) isReady() bool { return !s.draining.Load() && len(s.serving()) > 0 }

func (c *visit) serverMetadata(*pb.ModelRequest) (*pb.ServerMetadata, error) {
	return &pb.ServerMetadata{Name: "inlay", Version: moduleVersion(), Extensions: []string{"binary_tensor_data", "model_configuration", "statistics"}}, nil
}

func moduleVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == "github.com/inlay/inlay" {
				return module.Version
			}
		}
	}
	return ""
}

func (c *visit) modelMetadata(r *pb.ModelRequest) (*pb.ModelMetadata, error) {
	if err := c.find(r.Name, r.Version); err != nil {
		return nil, err
	}
	metadata := &pb.ModelMetadata{Name: r.Name, Platform: "onnx_onnxv1"}
	for _, v := range slices.Backward(c.model.versions) {
		metadata.Versions = append(metadata.Versions, v.label())
	}
	if m := c.version.tensors; m != nil {
		metadata.Inputs, metadata.Outputs = metadataOf(m.inputs), metadataOf(m.outputs)
	}
	return metadata, nil
}

func metadataOf(ports []port) (list []*pb.ModelMetadata_Tensor) {
	for _, p := range ports {
		list = append(list, &pb.ModelMetadata_Tensor{Name: p.name, Datatype: protocol.Datatype(p.dtype), Shape: p.shape})
	}
	return list
}

// modelConfig gives what is in force, in Triton's terms.
func (c *visit) modelConfig(r *pb.ModelRequest) (*pb.ModelConfig, error) {
	if err := c.findTensors(r.Name, r.Version); err != nil {
		return nil, err
	}
	v := c.version
	config := &pb.ModelConfig{Name: v.name, Platform: "onnxruntime_onnx", Backend: "inlay", MaxBatchSize: int32(min(v.maxBatch, math.MaxInt32))}
	// Triton leaves the batch out of each shape.
	first := min(v.maxBatch, 1)
	for _, p := range v.tensors.inputs {
		config.Input = append(config.Input, &pb.ModelConfig_Input{Name: p.name, DataType: configType(p.dtype), Dims: p.shape[first:], Optional: p.isOptional})
	}
	for _, p := range v.tensors.outputs {
		config.Output = append(config.Output, &pb.ModelConfig_Output{Name: p.name, DataType: configType(p.dtype), Dims: p.shape[first:]})
	}
	if v.batching.Rows > 0 {
		config.DynamicBatching = &pb.ModelConfig_DynamicBatching{
			MaxQueueDelayMicroseconds: uint64(v.batching.Delay.Microseconds()),
			DefaultQueuePolicy:        &pb.ModelConfig_DynamicBatching_QueuePolicy{MaxQueueSize: uint32(v.requests.Length)},
		}
	}
	return config, nil
}

func configType(dtype tensor.DType) pb.DataType {
	if dtype == tensor.String {
		return pb.DataType_TYPE_STRING
	}
	return pb.DataType(pb.DataType_value["TYPE_"+protocol.Datatype(dtype)])
}

// index lists the versions that are served, and says why others are not.
func (s *Server) index(r *pb.IndexRequest) *pb.Index {
	index, models := new(pb.Index), s.snapshot()
	for _, name := range slices.Sorted(maps.Keys(models)) {
		for _, v := range models[name].versions {
			index.Models = append(index.Models, &pb.Index_Model{Name: name, Version: v.label(), State: "READY"})
		}
		if r.Ready {
			continue
		}
		for _, f := range models[name].failures {
			entry := &pb.Index_Model{Name: name, State: "UNAVAILABLE", Reason: printable(f.err.Error())}
			if f.number > 0 {
				entry.Version = strconv.FormatInt(f.number, 10)
			}
			index.Models = append(index.Models, entry)
		}
	}
	return index
}
