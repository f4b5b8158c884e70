using Sparring;
using Sparring.Logic;
using UnityEngine;

/// <summary>Narrows and dims a flashlight, and quickens a heartbeat, as the player grows agitated.</summary>
public class FlashlightAndHeartbeat : HandEmpathyAgent
{
    const int SampleRate = 22050;

    /// <summary>A spot light, as a child of one hand.</summary>
    public Light flashlight;

    /// <summary>If it has no clip, it is given a plain heartbeat.</summary>
    public AudioSource heartbeat;

    /// <summary>For how long, at the start, the player's movement is taken for calm. 0 is not at all.</summary>
    [Range(0, 30)]
    public float calibrationSeconds = 10;

    // Unity calls this when the component is added. A light that followed every twitch would flicker.
    void Reset() => filterBeta = 0.01f;

    void Start()
    {
        if (calibrationSeconds >= 1) Calibrate(calibrationSeconds);
        if (heartbeat == null) return;
        if (heartbeat.clip == null) heartbeat.clip = MakeHeartbeat();
        heartbeat.loop = true;
        heartbeat.Play();
    }

    /// <inheritdoc/>
    public override void OnNewPrediction(Vector3 inference)
    {
        var level = IsCalibrating ? 0 : PanicLevel;
        if (flashlight != null)
        {
            flashlight.spotAngle = (float)PanicResponse.FlashlightAngle(level);
            flashlight.intensity = (float)PanicResponse.FlashlightIntensity(level);
        }
        if (heartbeat != null) heartbeat.pitch = (float)PanicResponse.HeartbeatPitch(level);
    }

    static AudioClip MakeHeartbeat()
    {
        static float Thump(float seconds) => seconds < 0 ? 0 : Mathf.Sin(2 * Mathf.PI * 60 * seconds) * Mathf.Exp(-25 * seconds);

        var samples = new float[SampleRate * 4 / 5];
        for (var index = 0; index < samples.Length; index++)
            samples[index] = 0.9f * Thump((float)index / SampleRate) + 0.6f * Thump((float)index / SampleRate - 0.28f);
        var clip = AudioClip.Create("Heartbeat", samples.Length, 1, SampleRate, false);
        clip.SetData(samples, 0);
        return clip;
    }
}
