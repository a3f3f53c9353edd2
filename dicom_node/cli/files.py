"""Commands that take files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from analyzers.errors import EndonodeError
from dicom_node.cli import identity
from dicom_node.cli.annotations import Segments, SmallBowel, stated_annotations
from dicom_node.cli.terminal import complain, progress_bar, read_config, say
from dicom_node.errors import OperationError

if TYPE_CHECKING:
    from analyzers.findings import StudyFindings
    from dicom_node.files.inputs import Inputs
    from reporting.identity import Patient

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="DICOM, video, pictures, folders or ZIPs.")]


def analyze(
    paths: Paths,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a folder for each study.")],
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="Use this node's models and rules.")] = None,
    segments: Segments = None,
    small_bowel: SmallBowel = "",
    mask: Annotated[
        Path | None, typer.Option(help="A still's lesion mask, or a folder of masks named as the stills.")
    ] = None,
    exhaustive: Annotated[
        bool, typer.Option("--exhaustive", help="Score every frame, which takes far longer.")
    ] = False,
    character_set: Annotated[
        str, typer.Option(help="Of DICOM files that declare none, such as 'ISO_IR 100' or windows-1252.")
    ] = "",
    patient_id: identity.PatientId = "",
    issuer: identity.Issuer = "",
    patient_name: identity.Name = "",
    birth_date: identity.BirthDate = "",
    accession: identity.Accession = "",
    study_date: identity.StudyDate = "",
) -> None:
    """Analyze files without a node, and write report.pdf, findings.json, sr.dcm and oru.hl7 for each study."""
    from dicom_node.config.settings import Config, Studies
    from dicom_node.studies.stated import stated_character_set, stated_patient

    character_set = stated_character_set(character_set)
    settings = read_config(config) if config else Config(data_dir=out)
    if exhaustive:
        settings = settings.model_copy(update={"studies": Studies(exhaustive=True)})
    patient = stated_patient(patient_id, issuer, patient_name, birth_date)
    annotations = stated_annotations(settings, segments, small_bowel)
    inputs = gather_inputs(paths, patient, accession, study_date, mask)
    if (segments or small_bowel) and len(inputs.studies) > 1:
        raise OperationError(
            f"--segments and --small-bowel describe one study, and the files hold {len(inputs.studies)}"
        )
    out.mkdir(parents=True, exist_ok=True)
    from dicom_node.files.local_analysis import LocalRun

    all_well = not inputs.unreadable
    with progress_bar() as progress:
        progress("Loading the models", 0)
        run = LocalRun(settings, inputs, patient, annotations, out, character_set)
        for study_uid, sources in inputs.studies.items():
            try:
                folder, findings = run.analyze(study_uid, progress)
            except EndonodeError as error:
                complain(f"study {study_uid}: {error}")
                all_well = False
                continue
            _show(folder, findings)
            for problem in findings.problems:
                # Of several files with one UID, any may be the one.
                files = [inputs.names[one.path] for one in sources if one.uid == problem.sop_instance_uid.split("#")[0]]
                if files:
                    complain(
                        f"{' or '.join(map(str, files[:3]))}{' or another' if len(files) > 3 else ''}: {problem.reason}"
                    )
            if findings.held:
                complain(f"study {study_uid} is held, with no SR or ORU: {findings.held}")
            all_well &= not findings.problems and not findings.held
    raise typer.Exit(0 if all_well else 1)


def send(
    paths: Paths,
    host: Annotated[str | None, typer.Option(help="Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(help="Default: 11112.")] = None,
    called_ae: Annotated[str | None, typer.Option(help="Default: ENDONODE.")] = None,
    calling_ae: str = "ENDONODE-SEND",
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="Take the three defaults from a node's.")] = None,
    tls_ca: Annotated[Path | None, typer.Option(help="Use TLS, and trust this authority.")] = None,
    tls_certificate: Path | None = None,
    tls_key: Path | None = None,
    patient_id: identity.PatientId = "",
    issuer: identity.Issuer = "",
    patient_name: identity.Name = "",
    birth_date: identity.BirthDate = "",
    accession: identity.Accession = "",
    study_date: identity.StudyDate = "",
) -> None:
    """Push DICOM files to a node. Plain videos and pictures are wrapped as DICOM first."""
    from pydantic import ValidationError

    from dicom_node.config.settings import ClientTls, Dicom, Pacs, explain, load_config
    from dicom_node.files.sender import send_study
    from dicom_node.studies.stated import stated_patient

    node = load_config(config).dicom if config else Dicom()
    try:
        caller = Dicom(ae_title=calling_ae).ae_title
        peer = Pacs(
            name="node",
            kind="dicom",
            host=host or node.host.replace("0.0.0.0", "127.0.0.1"),
            port=port or node.port,
            ae_title=called_ae or node.ae_title,
            tls=ClientTls(ca=tls_ca, certificate=tls_certificate, key=tls_key) if tls_ca or tls_certificate else None,
            timeout_seconds=node.timeout_seconds,
        )
    except ValidationError as error:
        raise OperationError(explain(error)) from error
    patient = stated_patient(patient_id, issuer, patient_name, birth_date)
    inputs = gather_inputs(paths, patient, accession, study_date)
    all_well = not inputs.unreadable
    with progress_bar() as progress:
        for study_uid, sources in inputs.studies.items():
            strays = inputs.strays.get(study_uid, ())
            failures = list(send_study(sources, peer, caller, progress, strays))
            for path, reason in failures:
                complain(f"{inputs.names[path]}: {reason}")
            if strays and sources[0].kind == "dicom":
                complain(f"study {study_uid} may lack a file that was not read, and its result cannot tell")
            say(f"Sent {len(sources) - len(failures)} of {len(sources)} objects of study {study_uid}")
            all_well &= not failures
    raise typer.Exit(0 if all_well else 1)


def gather_inputs(
    paths: list[Path], patient: "Patient", accession: str = "", study_date: str = "", mask: Path | None = None
) -> "Inputs":
    from dicom_node.files.inputs import gather
    from dicom_node.files.wrap import PlainStudy
    from dicom_node.logs import silence_libraries
    from dicom_node.studies.stated import stated_date, stated_text
    from reporting.context import without_control_characters

    silence_libraries()
    accession, date = (
        stated_text("--accession", accession, 16),
        stated_date("--study-date", study_date),
    )
    inputs = gather(paths, PlainStudy(patient, accession, date), mask)
    for path, reason in inputs.companions.items():
        typer.echo(without_control_characters(f"passed over: {path}: {reason}"), err=True)
    for path, reason in inputs.unreadable.items():
        complain(f"{path}: {reason}")
    if not inputs.studies:
        if not inputs.unreadable:
            complain(f"no DICOM image, video or picture in {', '.join(map(str, paths))}")
        raise typer.Exit(1)
    return inputs


def _show(folder: Path, findings: "StudyFindings") -> None:
    from analyzers.phrases import verdict_of
    from reporting.wording import NO_ANALYSIS_APPLIES, warnings_of

    say(f"{folder} ({findings.examination})", "bold")
    if findings.no_analysis_applies:
        say(f"  {NO_ANALYSIS_APPLIES.capitalize()}")
    for line in [*warnings_of(findings), *map(verdict_of, findings.findings)]:
        say(f"  {line}")
