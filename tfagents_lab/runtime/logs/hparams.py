"""What TensorBoard's HParams tab reads: each run's flags, and those that a sweep varies."""

from collections.abc import Mapping

from tensorboard.compat.proto import tensor_pb2, types_pb2
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2

from tfagents_lab.runtime.logs.curves import VALIDATION


def of_run(flags: Mapping[str, str]) -> Summary:
    start = plugin_data_pb2.SessionStartInfo()
    for name, text in flags.items():
        if _is_number(text):
            start.hparams[name].number_value = float(text)
        else:
            start.hparams[name].string_value = text
    return _summary(metadata.SESSION_START_INFO_TAG, session_start_info=start)


def of_sweep(values: Mapping[str, set[str]]) -> Summary:
    """Limits the tab's columns to these flags and the validation score."""
    experiment = api_pb2.Experiment()
    experiment.metric_infos.add().name.tag = VALIDATION
    for name, texts in values.items():
        numeric = all(map(_is_number, texts))
        kind = api_pb2.DATA_TYPE_FLOAT64 if numeric else api_pb2.DATA_TYPE_STRING
        info = experiment.hparam_infos.add(name=name, type=kind)
        if not numeric:  # The tab shows the runs whose values are listed.
            info.domain_discrete.extend([float(t) if _is_number(t) else t for t in sorted(texts)])
    return _summary(metadata.EXPERIMENT_TAG, experiment=experiment)


def _summary(tag: str, **content: object) -> Summary:
    described = metadata.create_summary_metadata(plugin_data_pb2.HParamsPluginData(**content))
    nothing = tensor_pb2.TensorProto(dtype=types_pb2.DT_FLOAT, float_val=[0])
    return Summary(value=[Summary.Value(tag=tag, metadata=described, tensor=nothing)])


def _is_number(text: str) -> bool:
    try:
        return abs(float(text)) < float("inf")
    except ValueError:
        return False
