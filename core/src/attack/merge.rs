//! Joins one-target ONNX models into one model with a column for each.
//!
//! Only names are touched. Everything else passes through as the bytes that the plugin wrote.

use crate::{Result, ensure, error};
use prost::Message;
use prost::encoding::{bytes, int64, string};

const INPUT: &str = "challenge";
const OUTPUT: &str = "probability";

// The tags are those of ONNX's schema.
#[derive(Message)]
struct Model {
    #[prost(int64, tag = "1")]
    ir_version: i64,
    #[prost(string, tag = "2")]
    producer_name: String,
    #[prost(message, required, tag = "7")]
    graph: Graph,
    #[prost(bytes, repeated, tag = "8")]
    opset_import: Vec<Vec<u8>>,
}

#[derive(Message)]
struct Graph {
    #[prost(message, repeated, tag = "1")]
    node: Vec<Node>,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(bytes, repeated, tag = "5")]
    initializer: Vec<Vec<u8>>,
    #[prost(bytes, repeated, tag = "11")]
    input: Vec<Vec<u8>>,
    #[prost(bytes, repeated, tag = "12")]
    output: Vec<Vec<u8>>,
}

#[derive(Message)]
struct Node {
    #[prost(string, repeated, tag = "1")]
    input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    output: Vec<String>,
    #[prost(string, tag = "4")]
    op_type: String,
    #[prost(bytes, repeated, tag = "5")]
    attribute: Vec<Vec<u8>>,
    #[prost(string, tag = "7")]
    domain: String,
}

#[derive(Message)]
struct TensorName {
    #[prost(string, tag = "8")]
    name: String,
}

pub fn side_by_side(mut models: Vec<Vec<u8>>) -> Result<Vec<u8>> {
    if models.len() == 1 {
        return Ok(models.remove(0));
    }
    let invalid = |cause| error!(Plugin, "an attack exported a model that is not ONNX: {cause}");
    let (mut joined, mut columns) = (Model::default(), Vec::new());
    for (index, model) in models.iter().enumerate() {
        let Model { ir_version, producer_name, graph, opset_import } =
            Model::decode(&model[..]).map_err(invalid)?;
        let alike = index == 0 || opset_import == joined.opset_import;
        ensure!(alike, Plugin, "the targets' models use different ONNX operator sets");
        // An empty name is an optional input that was left out.
        let own = |name: &str| {
            if name == INPUT || name.is_empty() {
                name.into()
            } else {
                format!("target{index}_{name}")
            }
        };
        for mut node in graph.node {
            node.input.iter_mut().chain(&mut node.output).for_each(|name| *name = own(name));
            joined.graph.node.push(node);
        }
        for mut tensor in graph.initializer {
            // Of two values for one field, the later counts.
            let name = own(&TensorName::decode(&tensor[..]).map_err(invalid)?.name);
            tensor.extend(TensorName { name }.encode_to_vec());
            joined.graph.initializer.push(tensor);
        }
        columns.push(own(OUTPUT));
        (joined.graph.name, joined.graph.input) = (graph.name, graph.input);
        joined = Model {
            ir_version: ir_version.max(joined.ir_version),
            producer_name,
            opset_import,
            ..joined
        };
    }
    joined.graph.output = vec![output_declaration(models.len())];
    let (op_type, attribute) = ("Concat".into(), vec![along_columns()]);
    joined.graph.node.push(Node {
        input: columns,
        output: vec![OUTPUT.into()],
        op_type,
        attribute,
        domain: String::new(),
    });
    Ok(joined.encode_to_vec())
}

/// The integer attribute `axis=1`.
fn along_columns() -> Vec<u8> {
    let mut attribute = text(1, "axis");
    int64::encode(3, &1, &mut attribute);
    int64::encode(20, &2, &mut attribute);
    attribute
}

/// `probability`, a float32 tensor of batch × `targets`.
fn output_declaration(targets: usize) -> Vec<u8> {
    let (mut width, mut float) = (Vec::new(), Vec::new());
    int64::encode(1, &(targets as i64), &mut width);
    int64::encode(1, &1, &mut float);
    let shape = [nested(1, text(2, "batch")), nested(1, width)].concat();
    [text(1, OUTPUT), nested(2, nested(1, [float, nested(2, shape)].concat()))].concat()
}

fn text(tag: u32, value: &str) -> Vec<u8> {
    let mut field = Vec::new();
    string::encode(tag, &value.to_owned(), &mut field);
    field
}

fn nested(tag: u32, message: Vec<u8>) -> Vec<u8> {
    let mut field = Vec::new();
    bytes::encode(tag, &message, &mut field);
    field
}
