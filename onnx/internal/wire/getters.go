package wire

// The getters give zero for a field that is absent, and take a message that is.

func (x *ModelProto) GetIrVersion() int64        { return value(value(x).IrVersion) }
func (x *ModelProto) GetProducerName() string    { return value(value(x).ProducerName) }
func (x *ModelProto) GetProducerVersion() string { return value(value(x).ProducerVersion) }

func (x *OperatorSetIdProto) GetDomain() string { return value(value(x).Domain) }
func (x *OperatorSetIdProto) GetVersion() int64 { return value(value(x).Version) }

func (x *StringStringEntryProto) GetKey() string   { return value(value(x).Key) }
func (x *StringStringEntryProto) GetValue() string { return value(value(x).Value) }

func (x *FunctionProto) GetName() string     { return value(value(x).Name) }
func (x *FunctionProto) GetDomain() string   { return value(value(x).Domain) }
func (x *FunctionProto) GetOverload() string { return value(value(x).Overload) }

func (x *GraphProto) GetName() string { return value(value(x).Name) }

func (x *NodeProto) GetName() string     { return value(value(x).Name) }
func (x *NodeProto) GetOpType() string   { return value(value(x).OpType) }
func (x *NodeProto) GetDomain() string   { return value(value(x).Domain) }
func (x *NodeProto) GetOverload() string { return value(value(x).Overload) }

func (x *AttributeProto) GetName() string        { return value(value(x).Name) }
func (x *AttributeProto) GetF() float32          { return value(value(x).F) }
func (x *AttributeProto) GetI() int64            { return value(value(x).I) }
func (x *AttributeProto) GetG() *GraphProto      { return value(x).G }
func (x *AttributeProto) GetRefAttrName() string { return value(value(x).RefAttrName) }
func (x *AttributeProto) GetType() AttributeType { return AttributeType(value(value(x).Type)) }

func (x *TensorProto) GetName() string        { return value(value(x).Name) }
func (x *TensorProto) GetDataType() int32     { return value(value(x).DataType) }
func (x *TensorProto) GetDataLocation() int32 { return value(value(x).DataLocation) }
func (x *TensorProto) GetRawData() []byte     { return value(x).RawData }

func (x *SparseTensorProto) GetValues() *TensorProto { return value(x).Values }

func (x *ValueInfoProto) GetName() string { return value(value(x).Name) }

func (x *TensorType) GetElemType() int32 { return value(value(x).ElemType) }

// GetShape returns the shape of a dense tensor.
func (x *TypeProto) GetShape() *TensorShapeProto { return value(value(x).TensorType).Shape }

func (x *MapType) GetKeyType() int32 { return value(value(x).KeyType) }

func (x *Dimension) GetDimValue() int64  { return value(value(x).DimValue) }
func (x *Dimension) GetDimParam() string { return value(value(x).DimParam) }

func (x *SequenceProto) GetName() string                 { return value(value(x).Name) }
func (x *SequenceProto) GetElemType() int32              { return value(value(x).ElemType) }
func (x *SequenceProto) GetTensorValues() []*TensorProto { return value(x).TensorValues }

func (x *MapProto) GetName() string   { return value(value(x).Name) }
func (x *MapProto) GetKeyType() int32 { return value(value(x).KeyType) }

func (x *OptionalProto) GetName() string { return value(value(x).Name) }

func value[T any](pointer *T) (v T) {
	if pointer != nil {
		v = *pointer
	}
	return v
}
