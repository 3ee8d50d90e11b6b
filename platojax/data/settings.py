"""What to read."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Settings:
    """How a folder is read. docs/data.md and docs/nsd.md show each layout.

    Attributes:
        format: `folder` is one NAME.npz a subject; `study` is one folder a subject, with trial tables; `embeddings`
            is one .npy or table a subject; `nsd` is a download of the Natural Scenes Dataset.
        subjects: Names, wildcards or numbers (1 is sub-01 or subj01). Empty is everyone.
        sessions: The sessions to keep (study, nsd). Empty is all.
        labels: The mask's labels to keep (study, nsd). Empty is all above 0.
        scratch: Where compressed and masked files are unpacked. None is the system's temporary folder.
        responses: A pattern for the files of responses, inside a subject's folder. None finds them.
        trials: The same for the trial tables.
        mask: The same for the mask. It can lie outside: ../mask.nii.gz.
        variable: The array to read, in files that hold several.
        trial_axis: Which axis of an array is trials. None tells from the trial table, or asks.
        stimulus: The table's column of stimulus ids. None is stimulus, or else stim_file.
        run: Its column of runs. None is run, or else one run a file.
        session: Its column of sessions. None is session, or else ses-NAME in the files' paths.
        space: NSD's preparation. None is the first of these that was downloaded.
        betas: NSD's version of the betas.
        regions: NSD's masks, which are joined. NAME:1+2 takes some labels of one.
    """

    format: Literal["folder", "study", "embeddings", "nsd"] = "folder"
    subjects: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    labels: tuple[int, ...] = ()
    scratch: str | None = None
    responses: str | None = None
    trials: str | None = None
    mask: str | None = None
    variable: str | None = None
    trial_axis: Literal["first", "last"] | None = None
    stimulus: str | None = None
    run: str | None = None
    session: str | None = None
    space: Literal["func1mm", "func1pt8mm", "nativesurface", "fsaverage"] | None = None
    betas: str = "betas_fithrf_GLMdenoise_RR"
    regions: tuple[str, ...] = ("nsdgeneral",)
